package avoidable

import (
	"math"
	"slices"
	"time"

	"github.com/edge-governance/edge/internal/provider"
	"github.com/edge-governance/edge/internal/provider/price"
	"github.com/edge-governance/edge/internal/usage"
)

// maxModels bounds the priceBook's memory under a flood of model names.
const maxModels = 4096

type priceBook struct {
	*provider.Prices
	flat map[*price.Model]flatModel
}

// pricedCall is a call whose price can be worked out again with something changed.
type pricedCall struct {
	quote  price.Quote
	tokens usage.Tokens
	extras price.Extras
	at     time.Time
	cost   usage.Money // of its tokens, without fees
	onPlan bool
}

func (c *pricedCall) price(tokens usage.Tokens) usage.Money {
	cost, _ := c.quote.Cost(tokens, &c.extras, c.at)
	return cost
}

// priced finds the rates that a call was charged at: those of the model that answered, or of the one that was asked
// for. Rates that make its tokens dearer than the whole call was are not them.
func (b priceBook) priced(record *usage.Record) (best pricedCall, known bool) {
	if record.Estimated {
		return best, false
	}
	for _, model := range [...]string{record.Model, record.RequestedModel} {
		if model == "" || known && best.cost == record.Cost {
			continue
		}
		call := pricedCall{quote: b.Quote(record.Provider, model), tokens: record.Tokens, at: record.Time, onPlan: record.Subscription}
		call.extras.Tier = record.Tier
		cost, exact := call.quote.Cost(call.tokens, &call.extras, call.at)
		if call.cost = cost; exact && call.quote.Source != price.Guess && cost <= record.Cost && cost >= best.cost {
			best, known = call, true
		}
	}
	return best, known
}

// flatModel is a model without its long-context rates, which start above a prompt of upTo tokens.
type flatModel struct {
	*price.Model
	upTo int64
}

func (b priceBook) withoutSteps(model *price.Model) flatModel {
	if flat, known := b.flat[model]; known {
		return flat
	}
	flat := flatModel{new(*model), math.MaxInt64}
	flat.Periods = slices.Clone(model.Periods)
	for i := range flat.Periods {
		rates := slices.Clone(flat.Periods[i].Rates)
		for j := range rates {
			for _, step := range rates[j].Steps {
				flat.upTo = min(flat.upTo, step.Start)
			}
			rates[j].Steps = nil
		}
		flat.Periods[i].Rates = rates
	}
	if len(b.flat) >= maxModels {
		clear(b.flat)
	}
	b.flat[model] = flat
	return flat
}
