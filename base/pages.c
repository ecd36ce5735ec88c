#include "base/pages.h"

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
    size_t room = 0;
    if (kept.root) {
        size_t used = atomic_load(&kept.root->used), limit = kept.root->limit;
        room = BS_MIN(limit - BS_MIN(used, limit), BS_MIN(limit / 8, (size_t)MOST_KEPT));
    }
    for (size_t i = CLASSES; kept.bytes > room && i-- > 0;) {
        while (kept.lists[i] && kept.bytes > room) {
            spare *block = kept.lists[i];
            kept.lists[i] = block->next;
            kept.bytes -= block->size;
            block->next = surplus;
            surplus = block;
        }
    }
    pthread_mutex_unlock(&kept.lock);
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
        return malloc(size);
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
        return realloc(block, size);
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
