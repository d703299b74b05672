package manifest

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const byteOrderMark = "\uFEFF"

// decodeText returns a file as UTF-8 with Unix line ends and no byte-order mark.
func decodeText(raw []byte) (string, *Error) {
	if wide := wideEncoding(raw); wide != nil {
		decoded, err := wide.NewDecoder().Bytes(raw)
		if err != nil {
			return "", &Error{Err: err}
		}
		// The decoder replaces what it cannot read, which would change a value unnoticed.
		if again, err := wide.NewEncoder().Bytes(decoded); err != nil || !bytes.Equal(again, raw) {
			intact, _, _ := strings.Cut(string(decoded), string(utf8.RuneError))
			return "", &Error{Line: lastLine(intact), Err: errors.New("the UTF-16 or UTF-32 text is damaged or cut short")}
		}
		raw = decoded
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(raw))
	// Files joined with cat have a mark at the start of each part.
	text = strings.ReplaceAll(strings.TrimLeft(text, byteOrderMark), "\n"+byteOrderMark, "\n")
	for i, c := range text {
		switch {
		case c == utf8.RuneError && !strings.HasPrefix(text[i:], string(utf8.RuneError)):
			return "", &Error{Line: lastLine(text[:i]), Err: errors.New("the text is neither UTF-8 nor UTF-16; save it as UTF-8")}
		case c < ' ' && c != '\n' && c != '\t':
			return "", &Error{Line: lastLine(text[:i]), Err: errors.New("the control character " + strconv.QuoteRune(c) + " is not allowed")}
		}
	}
	return text, nil
}

// wideEncoding recognises UTF-16 and UTF-32 by a byte-order mark or, as a manifest starts with an
// ASCII character, by where its zero bytes are. It returns nil for anything else.
func wideEncoding(raw []byte) encoding.Encoding {
	head := string(raw[:min(len(raw), 4)])
	switch {
	case len(head) < 2:
		return nil
	case head[:2] == "\x00\x00":
		return utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case head[2:] == "\x00\x00":
		return utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case head[:2] == "\xfe\xff" || head[0] == 0:
		return textunicode.UTF16(textunicode.BigEndian, textunicode.IgnoreBOM)
	case head[:2] == "\xff\xfe" || head[1] == 0:
		return textunicode.UTF16(textunicode.LittleEndian, textunicode.IgnoreBOM)
	}
	return nil
}

func lastLine(text string) int { return strings.Count(text, "\n") + 1 }

// Printable escapes whatever in text could break a line or steer a terminal.
func Printable(text string) string {
	var out strings.Builder
	for _, c := range text {
		if unicode.IsPrint(c) {
			out.WriteRune(c)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(c), "'"))
		}
	}
	return out.String()
}
