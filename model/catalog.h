/* catalog.h: what web-constants/profile-metrics.json says about metric IDs. Safe on any thread.
 * The catalog describes; it does not restrict. Any ID may be stored. */
#pragma once

#include "base/slice.h"

typedef enum {
    BS_METRIC_SUM,   /* values add up over time */
    BS_METRIC_GAUGE, /* each value is a reading at one moment */
} bs_metric_kind;

/* An ID that the catalog lacks is a sum. */
bs_metric_kind bs_catalog_kind(bs_slice id);
/* Whether a series shows the mean of the metric's readings by default: true for the gauges of the JVM.
 * The gauges that Pyroscope also has keep their sums, which dashboards are built on. */
bool bs_catalog_averages(bs_slice id);
/* {"metrics":[{"id","description","type","group","unit","kind"}]}, valid for the life of the process. */
bs_slice bs_catalog_json(void);
