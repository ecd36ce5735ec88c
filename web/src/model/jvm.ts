/** The figures of the JVM view, and what a recording needs for each. */

import type { Statistic } from "../api/aggregates";

export const PAUSE = "jvm_gc:pause:nanoseconds::";
export const HEAP_BEFORE = "jvm_gc:heap_before:decbytes::";
export const HEAP_AFTER = "jvm_gc:heap_after:decbytes::";
export const HEAP_COMMITTED = "jvm_gc:heap_committed:decbytes::";
export const FACTS = "jvm_info:facts:count::";

/** `kind` keeps the events of one `event_kind`. */
export type Figure = [title: string, metric: string, statistic: Statistic, kind?: string];

export interface Section {
  title: string;
  /** The JFR event types, without `jdk.`, that feed the section. */
  events: string[];
  figures: Figure[];
}

function spread(metric: string): Figure[] {
  return [
    ["Total time", metric, "sum"],
    ["Longest", metric, "max"],
    ["Mean", metric, "mean"],
    ["Standard deviation", metric, "stddev"],
  ];
}

const IO_COUNT = "jvm_io:operations:count::";
const IO_SIZE = "jvm_io:size:bytes::";
const ALLOCATED = "jvm_alloc:estimated:bytes::";
const THROWN = "jvm_exception:thrown:count::";
const INCIDENTS = "jvm_vm:incidents:count::";

export const SECTIONS: Section[] = [
  {
    title: "GC pauses",
    events: ["GCPhasePause", "GarbageCollection"],
    figures: [
      ["Pauses", PAUSE, "count"],
      ...spread(PAUSE),
      ["Collections", "jvm_gc:collections:count::", "sum"],
      ["Concurrent work", "jvm_gc:concurrent:nanoseconds::", "sum"],
      ["Allocation stalls", "jvm_gc:stall:nanoseconds::", "sum"],
      ["Failures", "jvm_gc:failures:count::", "sum"],
    ],
  },
  {
    title: "Memory",
    events: ["GCHeapSummary", "MetaspaceSummary", "PhysicalMemory"],
    figures: [
      ["Mean heap before GC", HEAP_BEFORE, "mean"],
      ["Peak heap before GC", HEAP_BEFORE, "max"],
      ["Peak heap after GC", HEAP_AFTER, "max"],
      ["Peak committed heap", HEAP_COMMITTED, "max"],
      ["Peak metaspace", "jvm_heap:metaspace_used:decbytes::", "max"],
      ["Peak machine memory used", "jvm_os:memory_used:decbytes::", "max"],
      ["Machine memory", "jvm_os:memory_total:decbytes::", "min"],
    ],
  },
  {
    title: "Allocation",
    events: ["ObjectAllocationSample"],
    figures: [
      ["Estimated total", ALLOCATED, "sum"],
      ["In new TLABs", ALLOCATED, "sum", "ObjectAllocationInNewTLAB"],
      ["Outside TLABs", ALLOCATED, "sum", "ObjectAllocationOutsideTLAB"],
      ["Samples", "jvm_alloc:samples:count::", "sum"],
      ["Allocations that forced a GC", "jvm_gc:triggers:count::", "sum"],
    ],
  },
  {
    title: "File and socket I/O",
    events: ["FileRead", "FileWrite", "SocketRead", "SocketWrite"],
    figures: [
      ["Operations", IO_COUNT, "sum"],
      ...spread("jvm_io:time:nanoseconds::"),
      ["Read from files", IO_SIZE, "sum", "FileRead"],
      ["Written to files", IO_SIZE, "sum", "FileWrite"],
      ["Read from sockets", IO_SIZE, "sum", "SocketRead"],
      ["Written to sockets", IO_SIZE, "sum", "SocketWrite"],
    ],
  },
  {
    title: "Blocking on monitors",
    events: ["JavaMonitorEnter"],
    figures: [["Times blocked", "jvm_thread:monitors:count::", "sum"], ...spread("jvm_thread:blocked:nanoseconds::")],
  },
  {
    title: "Threads and exceptions",
    events: ["JavaThreadStatistics", "JavaExceptionThrow", "JavaErrorThrow"],
    figures: [
      ["Peak threads", "jvm_thread:live:count::", "max"],
      ["Waiting and sleeping", "jvm_thread:waiting:nanoseconds::", "sum"],
      ["Exceptions", THROWN, "sum", "JavaExceptionThrow"],
      ["Errors", THROWN, "sum", "JavaErrorThrow"],
      ["Throwables since start", "jvm_exception:created_total:count::", "last"],
    ],
  },
  {
    title: "Compiler and classes",
    events: ["Compilation", "Deoptimization", "ClassLoad"],
    figures: [
      ["Compilations", "jvm_jit:compilations:count::", "sum"],
      ["Compile time", "jvm_jit:time:nanoseconds::", "sum"],
      ["Deoptimizations", "jvm_jit:deoptimizations:count::", "sum"],
      ["Class loads", "jvm_class:loads:count::", "sum"],
      ["Class load time", "jvm_class:load_time:nanoseconds::", "sum"],
      ["Classes loaded", "jvm_class:loaded:count::", "last"],
    ],
  },
  {
    title: "Virtual machine",
    events: ["ExecuteVMOperation"],
    figures: [
      ["VM operations", "jvm_vm:operations:count::", "sum"],
      ["VM operation time", "jvm_vm:operation_time:nanoseconds::", "sum"],
      ["Code cache full", INCIDENTS, "sum", "CodeCacheFull"],
      ["Metaspace exhausted", INCIDENTS, "sum", "MetaspaceOOM"],
      ["Events recorded", "jvm_jfr:events:count::", "sum"],
      ["Recording data lost", "jvm_jfr:lost:bytes::", "sum"],
    ],
  },
];
