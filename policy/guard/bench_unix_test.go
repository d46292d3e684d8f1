//go:build unix

package guard

import (
	b64 "encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"syscall"
	"testing"
)

func cpuSeconds() float64 {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // it fails only on a bad argument
	return float64(used.Utime.Nano()+used.Stime.Nano()) / 1e9
}

func lines(line func(*rand.Rand) string) string {
	var text strings.Builder
	for source := rand.New(rand.NewPCG(1, 1)); text.Len() < 400_000; {
		text.WriteString(line(source) + "\n")
	}
	return text.String()
}

// BenchmarkConversation adds 8 KB with each turn, from 300 KB to 500, with 40 KB of tools after the messages.
func BenchmarkConversation(b *testing.B) {
	code := sourceText(b, "runtime", 540_000)
	var turns [][]byte
	for size := 300_000; size < 500_000; size += 8000 {
		turns = append(turns, []byte(`{"messages":`+parts(code[:size])+`,"tools":`+parts(code[500_000:])+"}"))
	}
	s := scanner(b, everything(Redact))
	for _, name := range []string{"remembering", "forgetting"} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				if name == "forgetting" {
					s.memory = nil
				} else if i%len(turns) == 0 {
					s.memory = newMemory()
				}
				s.Scan(Call{Body: turns[i%len(turns)]})
			}
		})
	}
}

// BenchmarkScan also reports speed by CPU time, which other programs disturb less.
func BenchmarkScan(b *testing.B) {
	code, image := sourceText(b, "net/http", 400_000), make([]byte, 300_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(image)
	messages := func(text string) []byte { return turn(parts(text)) }
	for _, test := range []struct {
		name  string
		regex string
		body  []byte
	}{
		{"1KB", "", turn(quoted(code[:1000]))},
		{"400KB", "", messages(code)},
		{"400KB-escaping-html", "", turn(quoted(code))},
		{"80KB-naming-tokens", "", messages(sourceText(b, "go/parser", 80_000))},
		{"80KB-naming-keys", "", messages(sourceText(b, "crypto/x509", 80_000))},
		{"3MB", "", messages(sourceText(b, "runtime", 3_000_000))},
		{"image", "", turn(quoted(b64.StdEncoding.EncodeToString(image)))},
		{"image-attached", "", turn(`[{"source":{"data":"` + b64.StdEncoding.EncodeToString(image) + `"}}]`)},
		{"400KB-coloured", "", messages(strings.ReplaceAll(code, "\n", "\x1b[m\n\x1b[32m+")[:400_000])},
		{"400KB-json-in-json", "", messages(quoted(code))},
		{"400KB-log", "", messages(lines(func(r *rand.Rand) string {
			return fmt.Sprintf("2027-01-%02dT11:%02d:%02d.%03dZ INFO 10.%d.%d.%d GET https://shop.example/items/%d?q=red%%20shoes 200 %dms trace=%016x",
				1+r.IntN(28), r.IntN(60), r.IntN(60), r.IntN(1000), r.IntN(256), r.IntN(256), r.IntN(256), r.IntN(1e6), r.IntN(900), r.Uint64())
		}))},
		{"400KB-csv", "", messages(lines(func(r *rand.Rand) string {
			return fmt.Sprintf("%d,%d,%.4f,%d,%.2f", r.IntN(1e9), 1_800_000_000+r.IntN(1e7), r.NormFloat64(), r.IntN(1e4), 1e3*r.Float64())
		}))},
		{"400KB-chinese", "", messages(lines(func(r *rand.Rand) (line string) {
			for range 30 {
				line += string(rune(0x4e00 + r.IntN(0x5000)))
			}
			return line + "。"
		}))},
		{"400KB-with-secret", "", messages(samples(1)[0].secret + " " + code)},
		{"400KB-pattern", `(?i)bld_\d{12}`, messages(code)},
		{"400KB-pattern-without-fixed-text", `\d{3}-\d{2}-\d{4}`, messages(code)},
	} {
		for name, rules := range map[string]Rules{"secrets": {Secrets: Redact}, "everything": everything(Redact)} {
			if test.regex != "" {
				rules.Patterns = []Pattern{{"ours", test.regex}}
			}
			s := scanner(b, rules)
			s.memory = nil // each body is new
			b.Run(test.name+"/"+name, func(b *testing.B) {
				b.SetBytes(int64(len(test.body)))
				b.ReportAllocs()
				before := cpuSeconds()
				for b.Loop() {
					s.Scan(Call{Body: test.body})
				}
				b.ReportMetric(float64(b.N*len(test.body))/1e6/(cpuSeconds()-before), "MB/cpu-s")
			})
		}
	}
}
