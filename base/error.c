#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void bs_error_format(bs_error *err, const char *fmt, ...)
{
    char text[sizeof err->message]; /* the arguments may point into the old message */
    va_list args;
    va_start(args, fmt);
    vsnprintf(text, sizeof text, fmt, args);
    va_end(args);
    memcpy(err->message, text, strlen(text) + 1);
}

void bs_error_prefix(bs_error *err, const char *fmt, ...)
{
    char prefix[sizeof err->message];
    va_list args;
    va_start(args, fmt);
    vsnprintf(prefix, sizeof prefix, fmt, args);
    va_end(args);
    bs_error_format(err, "%s: %s", prefix, err->message);
}
