#include "export/xml/lineage.h"

void lineage_read(Reader *reader, Tag *tag, Process *process)
{
    Lineage *lineage = &process->lineage;
    if (tag_optional(tag, "uid").data)
        lineage->uid_plus_one = (uint32_t)tag_number(tag, "uid", UINT32_MAX - 1) + 1;
    lineage->user = optional_text(reader, tag, "user");
    process->parent_pid = (uint32_t)tag_number_or(tag, "parentPid", UINT32_MAX, 0);
    lineage->parent = optional_text(reader, tag, "parent");
    lineage->ancestor = optional_text(reader, tag, "ancestor");
    process->arguments = optional_text(reader, tag, "arguments");
}

void lineage_write(Writer *writer, const Process *process)
{
    const Lineage *lineage = &process->lineage;
    if (lineage->uid_plus_one > 0)
        xml_number(writer->out, "uid", lineage->uid_plus_one - 1);
    write_optional_text(writer, "user", lineage->user);
    xml_optional_number(writer->out, "parentPid", process->parent_pid);
    write_optional_text(writer, "parent", lineage->parent);
    write_optional_text(writer, "ancestor", lineage->ancestor);
    write_optional_text(writer, "arguments", process->arguments);
}
