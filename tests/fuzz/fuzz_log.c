/* The input is the log of a server that was killed. */
#include "tests/support/fuzz_engine.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rig r;
    rig_init(&r, sim_disk_create(1));
    rig_open(&r);
    rig_close(&r);
    sim_disk_add(r.disk, "data/log/0000000000000001", (bs_slice){data, size});
    fuzz_engine(&r);
    return 0;
}
