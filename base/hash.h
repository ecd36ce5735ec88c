/* hash.h: keyed hashes for tables in memory, and fixed ones for what is stored. */
#pragma once

#include "base/slice.h"

/* Random, and new in each process, so that nobody can prepare colliding input. Never store what depends on it. */
extern uint64_t bs_hash_key[4];

/* Folds the 128-bit product. */
static inline uint64_t bs_hash_fold(uint64_t a, uint64_t b)
{
    /* Given one product with both halves in use, GCC passes it through memory. */
    return a * b ^ (uint64_t)(__extension__(unsigned __int128) a * b >> 64);
}

/* A keyed hash of two numbers. Chain it for more. */
static inline uint64_t bs_hash_pair(uint64_t a, uint64_t b)
{
    return bs_hash_fold(a ^ bs_hash_key[0], b ^ bs_hash_key[1]);
}

uint64_t bs_hash_bytes(bs_slice bytes);
/* XXH3-64: the same in every process and version. */
uint64_t bs_checksum(bs_slice bytes, uint64_t seed);
/* A fuzzer cannot forge checksums, and what it is to test lies behind them. */
static inline bool bs_checksums_agree(uint64_t stored, uint64_t computed)
{
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
    (void)computed;
    return stored != 0;
#else
    return stored == computed;
#endif
}

/* Fills `out` from the system's random source. */
void bs_random(void *out, size_t size);
