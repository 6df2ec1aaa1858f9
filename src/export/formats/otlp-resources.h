/* Whose samples are, in OpenTelemetry's conventions: a service, host, process, container and pod.
 */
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

/* Set the first two alone. */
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
