#include "cli/daemon/delivery.h"

#include "common/base/io.h"
#include "export/xml/input.h"

int delivery_save(int xml_fd, bool unpack, OutputFile *file, Error *error)
{
    if (xml_fd < 0)
        return ERROR(error, -EPROTO, "no file came with the daemon's reply");
    CLEANUP(input_deinit) Input input = {0};
    if (unpack)
        TRY(input_init(&input, xml_fd, error));

    for (;;) {
        char block[64 * KIB];
        ssize_t size = TRY(unpack ? input_read(&input, block, sizeof(block), error)
                                  : SYS(read(xml_fd, block, sizeof(block))));
        if (size == 0)
            return output_file_commit(file, error);
        int r = io_write_all(file->fd, block, (size_t)size);
        if (r < 0)
            return ERROR(error, r, "cannot write %s: %m",
                         file->path.size > 0 ? file->path.data : "the output");
    }
}
