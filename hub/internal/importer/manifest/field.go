package manifest

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Field is a place in a document, which need not hold a value.
type Field struct {
	// Node is nil if the document lacks the field.
	Node *Node
	// Path is like spec.containers[0].name.
	Path string
	// Line is that of the field, or of its nearest parent that the document has.
	Line int
}

// Root returns the place of a whole document.
func Root(document *Node) Field { return Field{Node: document, Line: document.Line} }

// Key descends through nested maps.
func (f Field) Key(keys ...string) Field {
	for _, key := range keys {
		step := "." + key
		if strings.ContainsAny(key, "./ ") {
			step = "[" + key + "]"
		}
		f = f.child(f.Node.Get(key), step)
	}
	return f
}

// Index descends into a list.
func (f Field) Index(i int) Field {
	var item *Node
	if items := f.Node.List(); i < len(items) {
		item = items[i]
	}
	return f.child(item, fmt.Sprintf("[%d]", i))
}

func (f Field) child(node *Node, step string) Field {
	child := Field{Node: node, Path: strings.TrimPrefix(f.Path+step, "."), Line: f.Line}
	if node != nil && node.Line > 0 {
		child.Line = node.Line
	}
	return child
}

// Report hears what [Decode] cannot store.
type Report interface {
	// Unknown is called for a field that the type lacks.
	Unknown(at Field)
	// Invalid is called for a value that does not fit its field.
	Invalid(at Field, err error)
}

// Decode stores a field's value in a type with JSON tags. As in Kubernetes, names match by case.
func Decode[T any](from Field, into *T, report Report) {
	decode(from, reflect.ValueOf(into).Elem(), report)
}

func decode(from Field, into reflect.Value, report Report) {
	if from.Node.IsNull() {
		return
	}
	_, decodesItself := into.Addr().Interface().(json.Unmarshaler)
	switch kind := into.Kind(); {
	case kind == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		decode(from, into.Elem(), report)
	case !decodesItself && kind == reflect.Struct && from.Node.Fields != nil:
		for _, key := range from.Node.Keys() {
			if field := fieldNamed(into, key); field.IsValid() {
				decode(from.Key(key), field, report)
			} else {
				report.Unknown(from.Key(key))
			}
		}
	case kind == reflect.Map && from.Node.Fields != nil:
		into.Set(reflect.MakeMap(into.Type()))
		for _, key := range from.Node.Keys() {
			value := reflect.New(into.Type().Elem()).Elem()
			decode(from.Key(key), value, report)
			into.SetMapIndex(reflect.ValueOf(key).Convert(into.Type().Key()), value)
		}
	case kind == reflect.Slice && from.Node.Items != nil:
		into.Set(reflect.MakeSlice(into.Type(), len(from.Node.Items), len(from.Node.Items)))
		for i := range from.Node.Items {
			decode(from.Index(i), into.Index(i), report)
		}
	default:
		if err := decodeLeaf(from.Node, into); err != nil {
			report.Invalid(from, err)
		}
	}
}

// fieldNamed finds a struct's field by its JSON name. An outer field hides an embedded one.
func fieldNamed(of reflect.Value, key string) reflect.Value {
	var embedded reflect.Value
	for field, value := range of.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name != "" && name == key:
			return value
		case name == "" && field.Anonymous && !embedded.IsValid():
			embedded = fieldNamed(value, key)
		}
	}
	return embedded
}

// Parsing or printing such a quantity can take minutes.
var absurdQuantity = regexp.MustCompile(`[eE][-+]?\d{4}|.{65}`)

func decodeLeaf(from *Node, into reflect.Value) error {
	encoded, err := json.Marshal(from.Plain())
	if err != nil {
		return err
	}
	if into.Type() == reflect.TypeFor[resource.Quantity]() {
		if absurdQuantity.Match(encoded) || json.Unmarshal(encoded, into.Addr().Interface()) != nil {
			return fmt.Errorf("%.100s is not a quantity, such as 500m or 2Gi", string(encoded))
		}
		return nil
	}
	err = json.Unmarshal(encoded, into.Addr().Interface())
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("found %.100s, but need %s", string(encoded), describe(mismatch.Type))
	}
	return err
}

func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text; put it in quotes"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "a map"
	default:
		return "a number that fits " + t.Kind().String()
	}
}
