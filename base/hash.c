#include "base/hash.h"

#include <stdlib.h>
#include <sys/random.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t bs_hash_key[4];

void bs_random(void *out, size_t size)
{
    if (getrandom(out, size, 0) != (ssize_t)size)
        abort(); /* cannot fail for up to 256 bytes */
}

__attribute__((constructor)) static void choose_key(void)
{
    bs_random(bs_hash_key, sizeof bs_hash_key);
}

uint64_t bs_hash_bytes(bs_slice bytes)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.size, bs_hash_key[2]);
}

uint64_t bs_checksum(bs_slice bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.size, seed);
}
