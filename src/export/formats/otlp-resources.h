/* OTLP's resources: the service, host, process, container and pod that samples belong to. */
#pragma once

#include "export/formats/otlp-dictionary.h"

typedef struct ResourceKey {
    uint32_t process;
    StringId cgroup;
    StringId service; /* in `texts` */
} ResourceKey;

typedef struct KnownResource {
    ResourceKey key;
    uint32_t position;
} KnownResource;

typedef struct ResourceAttribute {
    const char *key;
    Otlp__Value value;
} ResourceAttribute;

typedef VEC(ResourceAttribute) ResourceAttributes;

/* The caller sets `profile` and `by_service`, and leaves the rest zero. */
typedef struct OtlpResources {
    const Profile *profile;
    bool by_service;   /* leaves out the process, its cgroup, container and pod */
    PackedTable table; /* of Resource messages */

    VEC(KnownResource) known;
    Index index;
    Strings texts;
    const Source *source; /* the last that was seen, and its attributes */
    ResourceAttributes of_source;
    Buffer name; /* scratch space */
} OtlpResources;

void otlp_resources_deinit(OtlpResources *resources);

/* Returns the position in `table` of an entry's resource, or -ENOMEM. */
int otlp_resources_add(OtlpResources *resources, const ProfileEntry *entry);
