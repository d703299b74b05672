package console

import (
	"fmt"
	"html/template"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	berth "github.com/berth-project/berth/api/v1alpha1"
	"github.com/berth-project/berth/pkg/store"
)

func helpers() template.FuncMap {
	return template.FuncMap{
		"static":         func(name string) string { return root + "static/" + staticVersion() + "/" + name },
		"relative":       func(t time.Time) string { return relative(time.Until(t)) },
		"millis":         time.UnixMilli,
		"bytes":          byteSize,
		"quantity":       func(q resource.Quantity) string { return byteSize(q.Value()) },
		"sentence":       sentence,
		"count":          count[int32],
		"snapshotReason": snapshotReason,
		"tone":           toneOf,
		"join":           strings.Join,
	}
}

// relative words a span from now, which is negative for the past.
func relative(d time.Duration) string {
	var span string
	switch length := d.Abs(); {
	case length < time.Minute:
		return "just now"
	case length < time.Hour:
		span = fmt.Sprintf("%d min", length/time.Minute)
	case length < 48*time.Hour:
		span = count(int(length.Round(time.Hour)/time.Hour), "hour")
	default:
		span = count(int(length.Round(24*time.Hour)/(24*time.Hour)), "day")
	}
	if d < 0 {
		return span + " ago"
	}
	return "in " + span
}

func count[N int | int32](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return strconv.Itoa(int(n)) + " " + noun
}

func byteSize(bytes int64) string {
	size, units := float64(bytes), []string{"B", "KiB", "MiB", "GiB", "TiB", "PiB"}
	for size >= 1024 && len(units) > 1 {
		size, units = size/1024, units[1:]
	}
	if size >= 100 {
		size = math.Round(size)
	}
	return decimal(size, 1) + " " + units[0]
}

func decimal(number float64, places int) string {
	scale := math.Pow10(places)
	return strconv.FormatFloat(math.Round(number*scale)/scale, 'f', -1, 64)
}

// sentence gives a status's message a capital, unless it starts with an address.
func sentence(text string) string {
	first, size := utf8.DecodeRuneInString(text)
	if text == "" || strings.HasPrefix(text, "http") {
		return text
	}
	return string(unicode.ToUpper(first)) + text[size:]
}

func snapshotReason(reason string) string {
	switch store.Reason(reason) {
	case store.ReasonInterval:
		return "While running"
	case store.ReasonFinal:
		return "At a stop"
	case store.ReasonRequested:
		return "Asked for"
	case store.ReasonBeforeRestore:
		return "Before a restore"
	case store.ReasonRescue:
		return "Rescued changes"
	default:
		return reason
	}
}

// tone is a class of the style sheet.
type tone string

const (
	toneGood  tone = "good"
	toneBusy  tone = "busy"
	toneQuiet tone = "quiet"
	toneWarn  tone = "warn"
	toneBad   tone = "bad"
)

// toneOf colours the states of storage and the severities of events.
func toneOf(state string) tone {
	switch state {
	case "Running", "Created", "Succeeded":
		return toneGood
	case "Creating", "Updating", "Deleting":
		return toneBusy
	case "Failed", "Error":
		return toneBad
	case "Unknown", "Warning":
		return toneWarn
	default:
		return toneQuiet
	}
}

// badge is a state in a word.
type badge struct {
	Label string
	Tone  tone
}

// notice is a message that stands out.
type notice struct {
	Tone       tone
	Lead, Text string
}

// gauge is a bar of what is used against what there is.
type gauge struct {
	Label       string
	Used, Total float64
	name        corev1.ResourceName
}

func gaugeOf(name corev1.ResourceName, used, total resource.Quantity) gauge {
	return gauge{Label: resourceLabel(name), Used: used.AsApproximateFloat64(), Total: total.AsApproximateFloat64(), name: name}
}

func (g gauge) Full() bool { return g.Used >= 0.9*g.Total }

// Left says what is not used.
func (g gauge) Left() string {
	return fmt.Sprintf("%s of %s", amount(g.name, max(0, g.Total-g.Used)), amount(g.name, g.Total))
}

func amount(name corev1.ResourceName, value float64) string {
	switch {
	case name == corev1.ResourceMemory, name == corev1.ResourceStorage, name == corev1.ResourceEphemeralStorage,
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix):
		return byteSize(int64(value))
	default:
		return decimal(value, 2)
	}
}

func resourceLabel(name corev1.ResourceName) string {
	switch name { //nolint:exhaustive // Resource names are an open set.
	case corev1.ResourceCPU:
		return "CPU"
	case corev1.ResourceMemory:
		return "Memory"
	case corev1.ResourceStorage:
		return "Disk"
	case corev1.ResourceEphemeralStorage:
		return "Scratch disk"
	case berth.ResourceWorkspaces:
		return "Running workspaces"
	}
	if vendor, found := strings.CutSuffix(string(name), "/gpu"); found {
		return "GPU (" + vendor + ")"
	}
	return string(name)
}
