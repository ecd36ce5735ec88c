#include "base/pages.h"

#include <malloc.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/slice.h"

#if defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define SANITIZED
#endif
#endif
#if defined(SANITIZED) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
static const size_t smallest_mapping = SIZE_MAX; /* the sanitizers watch malloc, not mmap */
#else
static const size_t smallest_mapping = 64 << 10;
#endif

enum { CLASSES = 64 * 4, HUGE_PAGE = 2 << 20, MOST_KEPT = 64 << 20 };

typedef struct spare {
    struct spare *next;
    size_t size;
} spare;

static struct {
    pthread_mutex_t lock;
    const bs_budget *root;
    spare *lists[CLASSES];
    size_t bytes;
} kept = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Bytes in blocks from malloc: now, and at most since it last gave its free pages back. */
static atomic_size_t small_bytes, most_small_bytes;

static void *count_small(void *block, size_t old_size, size_t size)
{
    size_t more = block ? size - old_size : 0, now = atomic_fetch_add(&small_bytes, more) + more;
    if (now > most_small_bytes)
        most_small_bytes = now;
    return block;
}

/* malloc keeps the pages of freed blocks, which no budget counts. They go back before the last quarter is used. */
static void trim_malloc(size_t used, size_t limit)
{
    size_t now = small_bytes;
    if (used > limit - limit / 4 && most_small_bytes > now + limit / 128) {
        most_small_bytes = now;
        malloc_trim(0);
    }
}

/* Four size classes for each power of two. */
static unsigned class_shift(size_t size)
{
    return 61 - (unsigned)__builtin_clzl(size);
}

size_t bs_pages_round(size_t size)
{
    if (size < smallest_mapping)
        return size;
    size_t step = (size_t)1 << class_shift(size);
    return (size + step - 1) & ~(step - 1);
}

static spare **list_for(size_t size)
{
    unsigned shift = class_shift(size);
    return &kept.lists[(size_t)shift * 4 + (size >> shift & 3)];
}

/* Unmaps spares, largest first, until they fit beside what the budget has handed out. */
static void trim(void)
{
    spare *surplus = NULL;
    pthread_mutex_lock(&kept.lock);
    size_t used = kept.root ? atomic_load(&kept.root->used) : 0, limit = kept.root ? kept.root->limit : 0;
    size_t room = BS_MIN(limit - BS_MIN(used, limit), BS_MIN(limit / 8, (size_t)MOST_KEPT));
    for (size_t i = CLASSES; kept.bytes > room && i-- > 0;) {
        while (kept.lists[i] && kept.bytes > room) {
            spare *block = kept.lists[i];
            kept.lists[i] = block->next;
            kept.bytes -= block->size;
            block->next = surplus;
            surplus = block;
        }
    }
    used += kept.bytes;
    pthread_mutex_unlock(&kept.lock);
    trim_malloc(used, limit);
    while (surplus) {
        spare *next = surplus->next;
        munmap(surplus, surplus->size);
        surplus = next;
    }
}

static void *reuse(size_t size)
{
    pthread_mutex_lock(&kept.lock);
    spare **list = list_for(size), *block = *list;
    if (block) {
        *list = block->next;
        kept.bytes -= size;
    }
    pthread_mutex_unlock(&kept.lock);
    return block;
}

static void *mapped(void *block, size_t size)
{
    if (block == MAP_FAILED)
        return NULL;
    if (size >= HUGE_PAGE)
        madvise(block, size, MADV_HUGEPAGE);
    return block;
}

void *bs_pages_get(size_t size)
{
    if (size < smallest_mapping)
        return count_small(malloc(size), 0, size);
    void *block = reuse(size);
    if (block)
        return block;
    trim();
    /* One call is cheaper than a fault for each page. Large blocks wait, to get huge pages. */
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | (size < HUGE_PAGE ? MAP_POPULATE : 0);
    return mapped(mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0), size);
}

void *bs_pages_resize(void *block, size_t old_size, size_t size)
{
    if (size == old_size)
        return block;
    if (old_size < smallest_mapping && size < smallest_mapping)
        return count_small(realloc(block, size), old_size, size);
    if (old_size >= HUGE_PAGE && size >= HUGE_PAGE && old_size >= smallest_mapping && size >= smallest_mapping) {
        trim();
        return mapped(mremap(block, old_size, size, MREMAP_MAYMOVE), size);
    }
    void *moved = bs_pages_get(size);
    if (moved) {
        memcpy(moved, block, BS_MIN(old_size, size));
        bs_pages_put(block, old_size);
    }
    return moved;
}

void bs_pages_put(void *block, size_t size)
{
    if (size < smallest_mapping) {
        small_bytes -= size;
        free(block);
        return;
    }
    pthread_mutex_lock(&kept.lock);
    spare **list = list_for(size);
    *(spare *)block = (spare){*list, size};
    *list = block;
    kept.bytes += size;
    pthread_mutex_unlock(&kept.lock);
    trim();
}

void bs_pages_keep(const bs_budget *root)
{
    pthread_mutex_lock(&kept.lock);
    kept.root = root;
    pthread_mutex_unlock(&kept.lock);
}
