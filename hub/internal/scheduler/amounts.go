package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// amounts are resources in whole units, and CPU in thousandths. They are sorted by name, hold no zero,
// and never change in place. Over the few resources of a node, a list is smaller and quicker than a map.
type amounts []amount

type amount struct {
	name  corev1.ResourceName
	value int64
}

// maxAmount is 8 PiB. Larger quantities are cut to it, so that sums do not overflow.
const maxAmount = 1 << 53

func amountsOf(list corev1.ResourceList) amounts {
	found := make(amounts, 0, 8) // on the stack
	for name, quantity := range list {
		if value := valueOf(name, quantity); value > 0 {
			found = append(found, amount{unique.Make(name).Value(), value})
		}
	}
	slices.SortFunc(found, func(a, b amount) int { return cmp.Compare(a.name, b.name) })
	return append(make(amounts, 0, len(found)), found...)
}

func valueOf(name corev1.ResourceName, quantity resource.Quantity) int64 {
	switch {
	case quantity.Sign() <= 0:
		return 0
	case quantity.CmpInt64(maxAmount) > 0:
		return maxAmount
	case name == corev1.ResourceCPU:
		return min(maxAmount, quantity.MilliValue())
	default:
		return quantity.Value()
	}
}

func single(name corev1.ResourceName, value int64) amounts {
	if value == 0 {
		return nil
	}
	return amounts{{name, value}}
}

func (a amounts) of(name corev1.ResourceName) int64 {
	for i := range a {
		if a[i].name == name {
			return a[i].value
		}
	}
	return 0
}

func (a amounts) plus(b amounts) amounts {
	return combine(a, b, func(x, y int64) int64 { return x + y })
}

func (a amounts) minus(b amounts) amounts {
	return combine(a, b, func(x, y int64) int64 { return x - y })
}

// atLeast has the larger of each resource.
func (a amounts) atLeast(b amounts) amounts {
	return combine(a, b, func(x, y int64) int64 { return max(x, y) })
}

// beyond is what a has more of than b.
func (a amounts) beyond(b amounts) amounts {
	return combine(a, b, func(x, y int64) int64 { return max(0, x-max(0, y)) })
}

func (a amounts) where(keep func(amount) bool) amounts {
	return slices.DeleteFunc(slices.Clone(a), func(x amount) bool { return !keep(x) })
}

// covers reports whether there is at least as much of everything as in the other.
func (a amounts) covers(other amounts) bool {
	for _, needed := range other {
		if a.of(needed.name) < needed.value {
			return false
		}
	}
	return true
}

func combine(a, b amounts, with func(x, y int64) int64) amounts {
	result := make(amounts, 0, max(len(a), len(b)))
	for len(a) > 0 || len(b) > 0 {
		var next amount
		switch {
		case len(b) == 0 || (len(a) > 0 && a[0].name < b[0].name):
			next, a = amount{a[0].name, with(a[0].value, 0)}, a[1:]
		case len(a) == 0 || a[0].name != b[0].name:
			next, b = amount{b[0].name, with(0, b[0].value)}, b[1:]
		default:
			next, a, b = amount{a[0].name, with(a[0].value, b[0].value)}, a[1:], b[1:]
		}
		if next.value != 0 {
			result = append(result, next)
		}
	}
	if len(result) == 0 {
		return nil
	}
	return result
}

// fold is combine for a running total that nothing else refers to yet, and that an absent resource leaves
// as it is. It works in place if the total has all of the other's resources, which is the rule among nodes,
// and then keeps zeros.
func fold(total, next amounts, with func(total, next int64) int64) amounts {
	for i := 0; len(next) > 0; i++ {
		if i == len(total) {
			return combine(total, next, with)
		}
		if total[i].name == next[0].name {
			total[i].value, next = with(total[i].value, next[0].value), next[1:]
		}
	}
	return total
}

func (a amounts) list() corev1.ResourceList {
	if len(a) == 0 {
		return nil
	}
	list := make(corev1.ResourceList, len(a))
	for _, x := range a {
		list[x.name] = x.quantity()
	}
	return list
}

func (x amount) quantity() resource.Quantity {
	switch {
	case x.name == corev1.ResourceCPU:
		return *resource.NewMilliQuantity(x.value, resource.DecimalSI)
	case inBytes(x.name):
		return *resource.NewQuantity(x.value, resource.BinarySI)
	default:
		return *resource.NewQuantity(x.value, resource.DecimalSI)
	}
}

func inBytes(name corev1.ResourceName) bool {
	_, local := classOf(name)
	return local || name == corev1.ResourceMemory || name == corev1.ResourceStorage || name == corev1.ResourceEphemeralStorage ||
		strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

func (x amount) String() string {
	switch class, local := classOf(x.name); {
	case local:
		return fmt.Sprintf("%s of storage class %q", new(x.quantity()), class)
	case x.name == corev1.ResourcePods:
		return "a place for a pod"
	default:
		return fmt.Sprintf("%s %s", new(x.quantity()), x.name)
	}
}

// String lists the amounts for a message, as in "2 cpu and 4Gi memory".
func (a amounts) String() string {
	parts := make([]string, len(a))
	for i, x := range a {
		parts[i] = x.String()
	}
	return strings.Join(parts, " and ")
}
