/* assets.h: the files of the explorer page, compiled into the program. */
#pragma once

#include <stddef.h>

typedef struct {
    const char *path; /* as requested: "/" or "/app.js" */
    const char *content_type;
    const unsigned char *bytes;
    const size_t *size;
} bs_asset;

/* Ends with an entry whose path is NULL, which is the only one in a build without the page. */
extern const bs_asset bs_assets[];
