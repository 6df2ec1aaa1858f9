#include "export/xml/reader.h"

#include "export/xml/building/builder.h"
#include "export/xml/parsing/sax.h"
#include "export/xml/parsing/scanner.h"

typedef enum Parser { PARSER_SCANNER, PARSER_LIBXML } Parser;

/* Returns whether the minor version is newer than ours. */
static int read_with(Parser parser, Thoroughness thoroughness, int fd, Profile *profile,
                     Error *error)
{
    CLEANUP(input_deinit) Input input = {0};
    TRY(input_init(&input, fd, error));
    if (parser == PARSER_SCANNER && thoroughness != READ_HEADING)
        input_unpack_whole(&input);
    CLEANUP(builder_deinit) Builder builder;
    builder_init(&builder, profile, thoroughness);
    TagHandler handler = builder_handler(&builder);
    int result = TRY(parser == PARSER_SCANNER
                         ? scanner_parse(&input, &handler, error)
                         : sax_parse(&input, &handler, thoroughness == READ_AND_AUDIT, error));
    if (result != PARSE_STOP)
        TRY(builder_finish(&builder, error));
    return builder.minor_version > XML_FORMAT_MINOR;
}

/* Unless a limit stopped the scanner, libxml2 has the last word, and knows the line. */
static int read_quickly(Thoroughness thoroughness, int fd, Profile *profile, Error *error)
{
    off_t start = lseek(fd, 0, SEEK_CUR);
    if (start >= 0) {
        Error complaint = {0};
        int r = read_with(PARSER_SCANNER, thoroughness, fd, profile, &complaint);
        if (r >= 0)
            return 0;
        if (r == -EFBIG)
            return ERROR(error, r, "%s", error_text(&complaint, r));
        profile_deinit(profile);
        TRY(SYS(lseek(fd, start, SEEK_SET)));
    }
    TRY(read_with(PARSER_LIBXML, thoroughness, fd, profile, error));
    return 0;
}

int xml_read(int fd, Profile *profile, Error *error)
{
    return read_quickly(READ_PROFILE, fd, profile, error);
}

int xml_read_heading(int fd, Profile *profile, Error *error)
{
    return read_quickly(READ_HEADING, fd, profile, error);
}

int xml_validate(int fd, Profile *profile, bool *out_newer, Error *error)
{
    *out_newer = TRY(read_with(PARSER_LIBXML, READ_AND_AUDIT, fd, profile, error));
    return 0;
}
