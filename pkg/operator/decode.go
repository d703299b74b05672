package operator

import "fmt"

// DecodeUntrusted decodes JSON from a user or a member, after [RefuseHugeNumbers].
func DecodeUntrusted[T any](data []byte, unmarshal func([]byte, any) error) (value T, err error) {
	if err = RefuseHugeNumbers[T](data, unmarshal); err == nil {
		err = unmarshal(data, &value)
	}
	return value, err
}

// RefuseHugeNumbers fails for JSON that would give a T a quantity such as 1e99999999, which takes minutes
// to parse or compare. Text that only looks like one, such as a commit's hash, is fine in a string, but
// not in a []byte.
func RefuseHugeNumbers[T any](data []byte, unmarshal func([]byte, any) error) error {
	// With each such number spoiled, the data still decodes unless one of them is read as a number.
	if spoiled := spoilHugeNumbers(data); spoiled != nil {
		if err := unmarshal(spoiled, new(T)); err != nil {
			return fmt.Errorf("a number may have at most %d digits, and its exponent %d: %w", maxDigits, maxExponentDigits, err)
		}
	}
	return nil
}

const (
	maxDigits         = 64
	maxExponentDigits = 3
)

// spoilHugeNumbers puts "!" into each run of too many digits, or returns nil if there is none. It goes after
// the fourth: past any \u escape, and early enough for a decoder that parses a number before it reads on.
func spoilHugeNumbers(data []byte) (spoiled []byte) {
	copied := 0
	for end := 0; end < len(data); end++ {
		start := end
		for end < len(data) && '0' <= data[end] && data[end] <= '9' {
			end++
		}
		if digits := end - start; digits > maxDigits || (digits > maxExponentDigits && endsInExponentMark(data[:start])) {
			cut := start + 4
			spoiled, copied = append(append(spoiled, data[copied:cut]...), '!'), cut
		}
	}
	if spoiled == nil {
		return nil
	}
	return append(spoiled, data[copied:]...)
}

func endsInExponentMark(text []byte) bool {
	if n := len(text); n > 0 && (text[n-1] == '+' || text[n-1] == '-') {
		text = text[:n-1]
	}
	return len(text) > 0 && (text[len(text)-1] == 'e' || text[len(text)-1] == 'E')
}
