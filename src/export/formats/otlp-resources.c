#include "export/formats/otlp-resources.h"

#include "common/base/text.h"
#include "common/profile/container.h"
#include "export/formats/display-name.h"
#include "export/formats/pprof.h"
#include "export/formats/service.h"
#include "export/xml/timestamp.h"

#define LABEL_PREFIX "label."

void otlp_resources_deinit(OtlpResources *resources)
{
    packed_table_deinit(&resources->table);
    VEC_DEINIT(&resources->known);
    index_deinit(&resources->index);
    strings_deinit(&resources->texts);
    VEC_DEINIT(&resources->of_source);
    buffer_deinit(&resources->name);
}

static int add_text(ResourceAttributes *attributes, const char *key, const char *text)
{
    return text[0] == '\0' ? 0 : VEC_PUSH(attributes, (ResourceAttribute){key, otlp_text(text)});
}

/* Stores turn the dots of a key into `_`, so `service_name` is as much ours as `service.name`. */
static int is_reserved(const char *key)
{
    static const char *const starts[] = {
        "service_name", "host_name",    "host_id",
        "host_arch",    "os_type",      "process_",
        "thread_",      "container_id", "container_runtime",
        "k8s_pod_uid",  "cpu_logical",  "perfsnap_",
        "label_",       "__",           NULL,
    };
    CLEANUP(buffer_deinit) Buffer name = {0};
    pprof_append_identifier(&name, key);
    TRY(buffer_status(&name));
    return text_starts_with_any(buffer_text(&name), starts);
}

static int add_label(OtlpResources *resources, const Label *label)
{
    const char *key = profile_text(resources->profile, label->key);
    buffer_truncate(&resources->name, 0);
    buffer_printf(&resources->name, "%s%s", TRY(is_reserved(key)) ? LABEL_PREFIX : "", key);
    TRY(buffer_status(&resources->name));
    key = strings_get(&resources->texts, TRY(strings_add(&resources->texts, resources->name.data)));

    VEC_FOREACH (attribute, &resources->of_source)
        if (text_equal(attribute->key, key))
            return 0;
    return add_text(&resources->of_source, key, profile_text(resources->profile, label->value));
}

static const char *architecture_name(const char *machine)
{
    if (text_equal(machine, "x86_64"))
        return "amd64";
    return text_equal(machine, "aarch64") ? "arm64" : machine;
}

/* Entries come in runs of one source, and a fleet's labels are too many to search for each. */
static int describe_source(OtlpResources *resources, uint32_t position)
{
    const Profile *profile = resources->profile;
    const Source *source = &profile->sources.items[position];
    if (resources->source == source)
        return 0;
    resources->source = source;

    ResourceAttributes *out = &resources->of_source;
    out->count = 0;
    TRY(add_text(out, "host.name", profile_text(profile, source->host)));
    TRY(add_text(out, "host.id", profile_text(profile, source->machine_id)));
    TRY(add_text(out, "host.arch", architecture_name(profile_text(profile, source->arch))));
    TRY(add_text(out, "os.type", source->kernel ? "linux" : ""));
    VEC_FOREACH (label, &profile->labels)
        if (label->source == position && label->key)
            TRY(add_label(resources, label));
    return 0;
}

static int describe_program(const Profile *profile, const Process *process, ResourceAttributes *out)
{
    const char *exe = profile_text(profile, process->exe);
    TRY(add_text(out, "process.title", profile_text(profile, process->name)));
    TRY(add_text(out, "process.executable.name", basename(exe)));
    TRY(add_text(out, "process.executable.path", exe[0] == '/' ? exe : ""));
    return add_text(out, "process.user.name", profile_text(profile, process->lineage.user));
}

static int pack_resource(PackedTable *table, const ResourceAttributes *attributes)
{
    AUTO_VEC VEC(Otlp__KeyValue) pairs = {0};
    VEC_FOREACH (attribute, attributes) {
        Otlp__KeyValue pair = OTLP__KEY_VALUE__INIT;
        pair.key = (char *)attribute->key;
        pair.value = &attribute->value;
        TRY(VEC_PUSH(&pairs, pair));
    }
    AUTO_VEC VEC(Otlp__KeyValue *) pointers = {0};
    VEC_FOREACH (pair, &pairs)
        TRY(VEC_PUSH(&pointers, pair));

    Otlp__Resource resource = OTLP__RESOURCE__INIT;
    resource.n_attributes = pointers.count;
    resource.attributes = pointers.items;
    return packed_table_add(table, &resource.base);
}

static int add_resource(OtlpResources *resources, const ResourceKey *key)
{
    const Profile *profile = resources->profile;
    const Process *process = &profile->processes.items[key->process];
    AUTO_VEC ResourceAttributes all = {0};
    TRY(add_text(&all, "service.name", strings_get(&resources->texts, key->service)));
    TRY(describe_source(resources, process->source));
    TRY(VEC_APPEND(&all, resources->of_source.items, resources->of_source.count));
    if (resources->by_service)
        return pack_resource(&resources->table, &all);

    Timestamp started = timestamp_format(process->started_ns);
    if (process_has_pid(process))
        TRY(VEC_PUSH(&all, (ResourceAttribute){"process.pid", otlp_number(process->pid)}));
    TRY(add_text(&all, "process.creation.time", process->started_ns ? started.text : ""));
    TRY(describe_program(profile, process, &all));

    const char *cgroup = profile_text(profile, key->cgroup);
    Container container = container_of_cgroup(cgroup);
    TRY(add_text(&all, "process.linux.cgroup", cgroup));
    TRY(add_text(&all, "container.id", container.id));
    TRY(add_text(&all, "container.runtime.name", container.runtime));
    TRY(add_text(&all, "k8s.pod.uid", container.pod_uid));
    return pack_resource(&resources->table, &all);
}

static int add_service(OtlpResources *resources, const ProfileEntry *entry)
{
    Buffer *name = &resources->name;
    buffer_truncate(name, 0);
    service_append(name, resources->profile, entry);
    TRY(buffer_status(name));
    return strings_add(&resources->texts,
                       text_equal(name->data, NAME_UNKNOWN) ? "unknown_service" : name->data);
}

int otlp_resources_add(OtlpResources *resources, const ProfileEntry *entry)
{
    const Profile *profile = resources->profile;
    ResourceKey key = {profile->threads.items[entry->key.thread].process, entry->key.cgroup,
                       TRY(add_service(resources, entry))};

    uint64_t hash = hash_bytes(&key, sizeof(key));
    INDEX_FOREACH (i, &resources->index, hash)
        if (memcmp(&resources->known.items[i].key, &key, sizeof(key)) == 0)
            return (int)resources->known.items[i].position;
    KnownResource known = {key, TRY(add_resource(resources, &key))};
    TRY(INDEX_PUSH(&resources->index, hash, &resources->known, known));
    return (int)known.position;
}
