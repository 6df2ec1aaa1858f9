#include "export/xml/loss.h"

#include "common/profile/seconds.h"

int loss_read(const Profile *profile, Tag *tag, Loss *loss)
{
    loss->key.idle = tag_boolean_or(tag, "idle", false);
    loss->key.second = (uint32_t)tag_number_or(tag, "at", SECOND_UNKNOWN - 1, SECOND_UNKNOWN);
    loss->samples = tag_number_or(tag, "lost", INT64_MAX, 0);
    loss->throttled_ns = tag_number_or(tag, "throttledNs", INT64_MAX, 0);
    loss->weight = tag_number_or(tag, "missedWeight", INT64_MAX, 0);
    loss->stalled = tag_boolean_or(tag, "stalled", false);
    TRY(tag->status);

    const Source *source = &profile->sources.items[loss->key.source];
    if (loss->key.second != SECOND_UNKNOWN &&
        (loss->key.second < seconds_at(profile, source->start_ns) ||
         loss->key.second > seconds_last(profile, source->start_ns, source->end_ns)))
        return ERROR(tag->error, -EBADMSG, "a %s lies outside its Source", tag->name);
    return 0;
}

void loss_write(XmlTextWriter *out, const Loss *loss)
{
    if (loss->key.second != SECOND_UNKNOWN)
        xml_number(out, "at", loss->key.second);
    if (loss->key.idle)
        xml_attribute(out, "idle", "true");
    xml_optional_number(out, "lost", loss->samples);
    xml_optional_number(out, "throttledNs", loss->throttled_ns);
    xml_optional_number(out, "missedWeight", loss->weight);
    if (loss->stalled)
        xml_attribute(out, "stalled", "true");
}
