package operator

import (
	"reflect"

	"k8s.io/apimachinery/pkg/api/equality"
)

// Same compares API values by their meaning. It tries the plain comparison first, which is several times
// quicker and nearly always enough.
func Same[T any](a, b T) bool { return reflect.DeepEqual(a, b) || equality.Semantic.DeepEqual(a, b) }
