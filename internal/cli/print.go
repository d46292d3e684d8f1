// Package cli prints for people and scripts, and knows the version that the programs report.
package cli

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

// PrintJSON writes value as indented JSON.
func PrintJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// Printable replaces whatever a terminal would act on, so that a name from outside stays text on one line.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if (r < ' ' || r > '~') && !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// PrintableLines is Printable for a message of several lines.
func PrintableLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = Printable(strings.ReplaceAll(line, "\t", "  ")) // cobra indents its suggestions with tabs
	}
	return strings.Join(lines, "\n")
}

// PrintLines writes each line, made Printable.
func PrintLines(w io.Writer, lines []string) error {
	for _, line := range lines {
		if _, err := fmt.Fprintln(w, Printable(line)); err != nil {
			return err
		}
	}
	return nil
}

// Table aligns rows in columns. Cells are made Printable.
type Table struct {
	columns *tabwriter.Writer
	out     *bufio.Writer // the columns write each cell and gap apart
	line    []byte
}

// NewTable starts a table, with a heading row if one is given. Nothing is written before Flush.
func NewTable(w io.Writer, heading ...any) *Table {
	out := bufio.NewWriter(w)
	table := &Table{columns: tabwriter.NewWriter(out, 0, 0, 2, ' ', 0), out: out}
	if len(heading) > 0 {
		table.Row(heading...)
	}
	return table
}

// Row adds one row.
func (t *Table) Row(cells ...any) {
	t.line = t.line[:0]
	for i, cell := range cells {
		text, isText := cell.(string)
		if !isText {
			text = fmt.Sprint(cell)
		}
		if i > 0 {
			t.line = append(t.line, '\t')
		}
		t.line = append(t.line, Printable(text)...)
	}
	t.line = append(t.line, '\n')
	_, _ = t.columns.Write(t.line) // out keeps a failure for Flush
}

// Flush writes the table.
func (t *Table) Flush() error { return cmp.Or(t.columns.Flush(), t.out.Flush()) }
