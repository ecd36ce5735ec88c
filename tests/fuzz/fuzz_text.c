/* Folded stacks, lines, trees, tries and perf script, and telling formats apart. */
#include "tests/support/decoding.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    bs_slice bytes = {data, size};
    for (bs_format format = BS_FORMAT_FOLDED; format <= BS_FORMAT_PERF_SCRIPT; format++)
        decode_and_check(format, bytes);
    bs_detect_format(bytes);
    return 0;
}
