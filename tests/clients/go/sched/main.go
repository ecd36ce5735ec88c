// Sends scheduler events as ebpf_exporter does: spans of no length, under a remote parent, through the OpenTelemetry
// SDK. The OTEL_* variables aim it. Its arguments are the trace ID and the span ID.
package main

import (
	"context"
	"log"
	"os"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	// The SDK reports a partial success here.
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Fatal(err) }))
	ctx := context.Background()
	var exporter sdk.SpanExporter
	if os.Getenv("OTEL_EXPORTER_OTLP_PROTOCOL") == "grpc" {
		exporter = must(otlptracegrpc.New(ctx))
	} else {
		exporter = must(otlptracehttp.New(ctx))
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter, sdk.WithBlocking()))
	tracer := provider.Tracer("sched")
	parent := trace.ContextWithRemoteSpanContext(ctx, trace.NewSpanContext(trace.SpanContextConfig{
		TraceID:    must(trace.TraceIDFromHex(os.Args[1])),
		SpanID:     must(trace.SpanIDFromHex(os.Args[2])),
		TraceFlags: trace.FlagsSampled,
	}))
	emit := func(name string, at time.Time, more ...attribute.KeyValue) {
		more = append(more, attribute.String("tgid", "7"), attribute.String("pid", "8"))
		_, span := tracer.Start(parent, name, trace.WithTimestamp(at), trace.WithAttributes(more...))
		span.End(trace.WithTimestamp(at))
	}

	// 1,000 sleeps of 3 ms, 2 ms apart. All the wake-ups go first, as they can from the exporter's separate buffers.
	start := time.Now().Add(-time.Minute)
	for i := range time.Duration(1000) {
		emit("sched_wakeup", start.Add((5*i+3)*time.Millisecond))
	}
	for i := range time.Duration(1000) {
		emit("sched_switch", start.Add(5*i*time.Millisecond),
			attribute.String("state", "interruptible_sleep"), attribute.String("preempt", "false"))
	}
	emit("GET /checkout", start)
	if err := provider.Shutdown(ctx); err != nil {
		log.Fatal(err)
	}
}
