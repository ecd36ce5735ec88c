#include "ingest/detect.h"

#include "ingest/jfr/jfr.h"
#include "ingest/perfetto/perfetto.h"
#include "ingest/pprof/pprof.h"
#include "ingest/speedscope/speedscope.h"
#include "ingest/text/lines.h"
#include "ingest/text/text.h"

static bool is_text(bs_slice content)
{
    for (size_t i = 0; i < BS_MIN(content.size, 512); i++)
        if (content.data[i] < ' ' && !bs_is_blank(content.data[i]))
            return false;
    return true;
}

bs_format bs_detect_format(bs_slice content)
{
    if (bs_jfr_detect(content))
        return BS_FORMAT_JFR;
    if (bs_pprof_detect(content))
        return BS_FORMAT_PPROF;
    if (bs_speedscope_detect(content))
        return BS_FORMAT_SPEEDSCOPE;
    if (bs_perfetto_detect(content))
        return BS_FORMAT_PERFETTO;
    if (bs_perf_script_detect(content))
        return BS_FORMAT_PERF_SCRIPT;
    /* The folded reader refuses UTF-16 with a message that says so. */
    return is_text(content) || bs_is_utf16(content) ? BS_FORMAT_FOLDED : BS_FORMAT_UNKNOWN;
}
