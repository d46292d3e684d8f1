package guard

import (
	"strings"
	"unicode/utf8"
)

const (
	blanks = " \t"
	quotes = "\"'`"
)

// lexer reads settings and commands alike at any depth of JSON's escapes.
type lexer struct {
	text []byte
	at   int
}

// peek gives a line break at the end of the text.
func (l *lexer) peek() (b byte, width int) {
	switch {
	case l.at >= len(l.text):
		return '\n', 0
	case l.text[l.at] != '\\':
		return l.text[l.at], 1
	}
	r, width := readBackslashed(l.text[l.at:])
	if r == nothing {
		return '\n', width
	}
	return byte(min(r, utf8.RuneSelf)), width
}

// take passes one of the characters, and gives it or zero.
func (l *lexer) take(characters string) byte {
	b, width := l.peek()
	if width == 0 || strings.IndexByte(characters, b) < 0 {
		return 0
	}
	l.at += width
	return b
}

// skip passes a run of the characters, and reports whether there was one.
func (l *lexer) skip(characters string) bool {
	from := l.at
	for l.at < from+longRun {
		if l.take(characters) == 0 {
			break
		}
	}
	return l.at > from
}

// written is a value as a setting or a command has it.
type written struct {
	extent
	quote byte // zero if it is bare
	// mayBePhrase is set before reading, to allow spaces in quotes.
	mayBePhrase bool
	// isToken is set before reading, to end the value at a quote of any sort.
	isToken bool
	// head is its first characters, unescaped, by which it is judged.
	head   [128]byte
	length int
}

func (w *written) text() []byte { return w.head[:w.length] }

// value reads a word, bare or in quotes, up to any of ends. It is empty if quotes hold more than that.
// A quote that is never closed, as in output that was cut short, runs to the end of the text.
func (l *lexer) value(w *written, ends string) {
	w.quote = l.take(quotes)
	for w.start = l.at; w.length < len(w.head); w.length++ {
		b, width := l.peek()
		isBreak := b < ' ' || b == ' ' && (w.quote == 0 || !w.mayBePhrase)
		if w.quote != 0 && isBreak && width > 0 {
			w.length = 0
		}
		isQuote := b == w.quote || (w.quote == 0 || w.isToken) && strings.IndexByte(quotes, b) >= 0
		if isBreak || isQuote || w.quote == 0 && (strings.IndexByte(ends, b) >= 0 || l.endsParameter(b, width)) {
			break
		}
		w.head[w.length], l.at = b, l.at+width
	}
	w.end = l.at
}

// match takes in the rest of a value that is longer than its head.
func (w *written) match(text []byte) match {
	end := w.end
	for w.length == len(w.head) && end < len(text) && (isAt(text, end, urlSafe|slashes|dot) || text[end] == '=') {
		end++
	}
	return match{start: w.start, end: end}
}

// endsParameter reports whether the next character stands before a space or another name=.
func (l *lexer) endsParameter(b byte, width int) bool {
	if b != ';' && b != '&' && b != ',' {
		return false
	}
	rest := lexer{l.text, l.at + width}
	if next, _ := rest.peek(); next <= ' ' || strings.IndexByte(quotes, next) >= 0 {
		return b != '&'
	}
	for rest.at < l.at+longRun && (isAt(l.text, rest.at, urlSafe) || b == ';' && rest.at < len(l.text) && l.text[rest.at] == ' ') {
		rest.at++
	}
	return rest.take("=") != 0
}
