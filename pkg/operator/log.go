package operator

import (
	"io"
	"log"
	"log/slog"
	"slices"

	"github.com/go-logr/logr"
)

func newLogger(out io.Writer, level slog.Level) logr.Logger {
	return logr.New(lazySink{LogSink: logr.FromSlogHandler(slog.NewJSONHandler(out, &slog.HandlerOptions{Level: level})).GetSink()})
}

// debugLog adapts a logger for net/http, whose complaints are mostly about port scans and probes.
func debugLog(logger logr.Logger) *log.Logger {
	return slog.NewLogLogger(logr.ToSlogHandler(logger), slog.LevelDebug)
}

// lazySink formats a logger's values only when it logs. Controllers and webhooks add values for each
// pass or request, and nearly all of those log nothing.
type lazySink struct {
	logr.LogSink

	values []any
}

func (s lazySink) WithValues(values ...any) logr.LogSink {
	return lazySink{s.LogSink, slices.Concat(s.values, values)}
}

func (s lazySink) WithName(name string) logr.LogSink {
	return lazySink{s.LogSink.WithName(name), s.values}
}

func (s lazySink) Info(level int, message string, values ...any) {
	s.LogSink.Info(level, message, slices.Concat(s.values, values)...)
}

func (s lazySink) Error(err error, message string, values ...any) {
	s.LogSink.Error(err, message, slices.Concat(s.values, values)...)
}
