package inference

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"log/slog"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidwall/gjson"

	"github.com/edge-governance/edge/internal/provider"
	"github.com/edge-governance/edge/mitm"
	"github.com/edge-governance/edge/policy"
	"github.com/edge-governance/edge/sync/protocol"
)

const (
	// everyModel stands for a whole key. Providers keep their rates by model, so most rests are for one.
	everyModel = "*"
	// maxRests bounds the models that one key remembers.
	maxRests = 1024
)

// providerKey is one credential at one base URL.
type providerKey struct {
	variable       string
	weight         float64
	origin         mitm.Origin
	basePath       string
	header, scheme string
	credential     func() (string, error)
	*rests
}

// rests is when a key may be used again, by model. It lasts through changes of policy.
type rests struct {
	mu    sync.Mutex
	until map[string]time.Time
}

// rest reports whether the key was in use until now.
func (r *rests) rest(model string, length time.Duration) (wasInUse bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.until == nil || len(r.until) >= maxRests {
		r.until = map[string]time.Time{}
	}
	now, before := time.Now(), r.until[model]
	if until := now.Add(length); until.After(before) {
		r.until[strings.Clone(model)] = until
	}
	return before.Before(now)
}

func (r *rests) restsUntil(model string) time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.MaxFunc([]time.Time{r.until[model], r.until[everyModel]}, time.Time.Compare)
}

// pool is a provider's keys. It has at least one.
type pool struct {
	host *provider.Host
	keys []*providerKey
	// personal is set when the one key is the caller's own.
	personal bool
}

// poolAt gives the keys for a call to the vendor itself. It is nil if there is none.
func (q *clientRequest) poolAt(v *vendor) *pool {
	if own := q.r.Header.Get(protocol.CredentialHeader); own != "" && q.principal.Signer != nil && q.document.ForwardCredential {
		k, _ := newKey(v.provider, policy.ProviderKey{}, own) // it has come as a header, so it can go as one
		k.rests = new(rests)
		return &pool{host: &provider.Host{Provider: v.provider, Format: v.format, StreamOptions: true}, keys: []*providerKey{k}, personal: true}
	}
	return q.service.pools.of(q.document)[v.provider]
}

// order ranks the keys for a conversation by weighted rendezvous hashing. Every replica gets the same order, and a
// key that rests moves only its own conversations.
func (p *pool) order(conversation func() string) []*providerKey {
	if len(p.keys) == 1 {
		return p.keys
	}
	name, scores := sha256.Sum256([]byte(conversation())), make(map[*providerKey]float64, len(p.keys))
	for _, k := range p.keys {
		sum := sha256.Sum256([]byte(k.variable + "\n" + k.origin.Host + "\n" + string(name[:])))
		scores[k] = -math.Log(uniform(sum)) / k.weight
	}
	return slices.SortedFunc(slices.Values(p.keys), func(a, b *providerKey) int { return cmp.Compare(scores[a], scores[b]) })
}

// uniform turns a hash into a number above 0 and below 1.
func uniform(hash digest) float64 {
	const bits = 52 // a float64 holds this many and the half exactly
	return (float64(binary.BigEndian.Uint64(hash[:])>>(64-bits)) + 0.5) / (1 << bits)
}

// conversation is the same for every turn of one, so that the provider's prompt cache stays warm.
func (q *clientRequest) conversation() string {
	const enough = 4 << 10
	header := q.received.Header
	if session := cmp.Or(header.Get("X-Claude-Code-Session-Id"), header.Get("Session_id"), header.Get("Session-Id")); session != "" {
		return session
	}
	body, format := q.decoded.Body, q.endpoint().Format
	field := func(path string) gjson.Result { return gjson.GetBytes(body, path) }
	var opening gjson.Result
	switch format {
	case provider.Responses:
		// A later turn may hold only the ID of a response, which is known only where it was stored.
		return cmp.Or(field("prompt_cache_key").Str, q.principal.Payer.Device)
	case provider.Gemini:
		opening = field("contents.0.parts")
	default:
		opening = field(`messages.#(role=="user").content`)
	}
	// Only the text counts, since clients move their cache marks from turn to turn.
	text := opening.Str
	if opening.IsArray() {
		var parts strings.Builder
		opening.ForEach(func(_, part gjson.Result) bool {
			parts.WriteString(part.Get("text").Str)
			return true
		})
		text = parts.String()
	}
	if text == "" {
		text = string(body[:min(len(body), enough)])
	}
	return text[max(0, len(text)-enough):]
}

// pools holds the pools of the latest policy.
type pools struct {
	log    *slog.Logger
	latest atomic.Pointer[poolSet]

	mu    sync.Mutex
	rests map[policy.ProviderKey]*rests
}

type poolSet struct {
	document   *policy.Document
	byProvider map[string]*pool
}

// of leaves out a provider none of whose keys can be used.
func (p *pools) of(document *policy.Document) map[string]*pool {
	if set := p.latest.Load(); set != nil && set.document == document {
		return set.byProvider
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if set := p.latest.Load(); set != nil && set.document == document {
		return set.byProvider
	}
	hosts, _ := document.HostCatalog() // a policy in force has passed this
	set, kept := &poolSet{document, map[string]*pool{}}, map[policy.ProviderKey]*rests{}
	for name, entries := range document.ProviderKeys {
		made := &pool{host: &provider.Host{StreamOptions: true}}
		for _, entry := range entries {
			k, err := newKey(name, entry, strings.Trim(os.Getenv(entry.Env), " \t\r\n\uFEFF"))
			if err != nil {
				p.log.Error("a provider key cannot be used", "provider", name, "variable", entry.Env, "error", err)
				continue
			}
			entry.Weight = 0
			k.rests = cmp.Or(p.rests[entry], new(rests))
			kept[entry], made.keys = k.rests, append(made.keys, k)
			if known := hosts.Lookup(k.origin.Host, int(k.origin.Port)); known != nil {
				made.host = &provider.Host{Format: known.Format, StreamOptions: known.StreamOptions}
			}
		}
		if at := slices.IndexFunc(vendors(), func(v *vendor) bool { return v.provider == name }); at >= 0 {
			made.host.Format = vendors()[at].format
		}
		made.host.Provider = name
		if len(made.keys) > 0 {
			set.byProvider[name] = made
		}
	}
	p.rests = kept
	p.latest.Store(set)
	return set.byProvider
}

func newKey(name string, entry policy.ProviderKey, secret string) (k *providerKey, err error) {
	base := entry.BaseURL(name)
	k = &providerKey{variable: entry.Env, weight: cmp.Or(entry.Weight, 1), basePath: strings.TrimSuffix(strings.TrimRight(base.EscapedPath(), "/"), "/v1")}
	k.origin = mitm.Origin{Host: strings.ToLower(base.Hostname()), Port: 80, TLS: base.Scheme == "https"}
	if port, err := strconv.ParseUint(base.Port(), 10, 16); err == nil {
		k.origin.Port = uint16(port)
	} else if k.origin.TLS {
		k.origin.Port = 443
	}
	if name == azure {
		k.basePath = strings.TrimSuffix(k.basePath, "/openai") + "/openai"
	}
	k.header, k.scheme = credentialHeader(name)
	k.credential, err = credentialOf(name, secret)
	return k, err
}
