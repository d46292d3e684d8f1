package govern

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"

	"github.com/edge-governance/edge/internal/govern/estimate"
	"github.com/edge-governance/edge/internal/govern/jobs"
	"github.com/edge-governance/edge/internal/provider"
	"github.com/edge-governance/edge/internal/provider/price"
	"github.com/edge-governance/edge/internal/usage"
)

const (
	// batchOutput is the output that is held for each request with no cap. Over many, long replies even out.
	batchOutput = 4096
	// maxWorkloads bounds the models of one batch.
	maxWorkloads = 64
)

// batchCall is a call's part in a batch.
type batchCall struct {
	step  provider.BatchStep
	id    string // of the results that it downloads
	work  workloads
	meter *provider.BatchMeter
}

type workloads []jobs.Workload

// of gives a model's workload, or the last once there is one too many.
func (w *workloads) of(model string) *jobs.Workload {
	i := slices.IndexFunc(*w, func(load jobs.Workload) bool { return load.Model == model })
	if i < 0 && len(*w) <= maxWorkloads {
		*w = append(*w, jobs.Workload{Model: model})
	}
	if i < 0 {
		i = len(*w) - 1
	}
	return &(*w)[i]
}

func (w *workloads) merge(more jobs.Workload) {
	load := w.of(more.Model)
	load.Requests, load.Prompt, load.Likely = load.Requests+more.Requests, load.Prompt+more.Prompt, load.Likely+more.Likely
	load.Caps, load.Uncapped = load.Caps+more.Caps, load.Uncapped+more.Uncapped
}

func (w *workloads) add(entry provider.BatchEntry) {
	load := w.of(entry.Model)
	load.Requests++
	load.Prompt += estimate.PromptTokens(entry.Body)
	switch {
	case entry.Embedding:
	case entry.MaxOutput > 0:
		load.Likely += min(entry.MaxOutput, estimate.FirstOutput)
		load.Caps += entry.MaxOutput
	default:
		load.Likely += estimate.FirstOutput
		load.Uncapped++
	}
}

// longestOutput is the output that is held.
func longestOutput(w *jobs.Workload) int64 {
	if w.Uncapped == 0 {
		return w.Caps
	}
	return w.Caps + max(w.Uncapped*batchOutput, longOutput)
}

// followBatch gives a step to a request that does not count, if its reply may tell of a held batch or of a batch's input.
func (c *Call) followBatch(r *Request) {
	book := c.governor.options.Jobs
	step, id := provider.BatchStepOf(r.Method, r.URI)
	var follows bool
	switch step {
	case provider.BatchUpload:
		if book.CanHold() {
			c.readUpload(r)
		}
		follows = len(c.batch.work) > 0
	case provider.BatchStatus:
		pending, _ := book.Pending()
		follows = pending > 0
	case provider.BatchResults:
		_, follows = book.ModelOf(jobs.Name(c.record.Provider, id))
	}
	if follows {
		c.batch.step, c.batch.id = step, id
	}
}

func (c *Call) readUpload(r *Request) {
	if !isReadableUpload(r) {
		return
	}
	if body, err := r.Body.Read(); err == nil {
		provider.ReadBatchFile(r.Header, body, c.batch.work.add)
	}
}

// inspectBatch sums the requests of a batch that is being submitted, and names their models for the model rules.
func (c *Call) inspectBatch(r *Request) error {
	if step, _ := provider.BatchStepOf(http.MethodPost, r.URI); step != provider.BatchSubmit {
		return nil
	}
	c.batch.step = provider.BatchSubmit
	c.request.ReadBatch(c.batch.work.add, func(file string) {
		for _, load := range c.governor.options.Jobs.WorkIn(jobs.Name(c.record.Provider, file)) {
			c.batch.work.merge(load)
		}
	})
	if len(c.batch.work) == 0 { // its input was not seen
		c.batch.work.add(provider.BatchEntry{Body: c.request.Body})
	}
	for _, load := range c.batch.work {
		c.request.Model = cmp.Or(c.request.Model, load.Model)
		if load.Model != "" && !slices.Contains(c.request.OtherModels, load.Model) {
			c.request.OtherModels = append(c.request.OtherModels, load.Model)
		}
	}
	if len(c.batch.work) > maxWorkloads {
		return fmt.Errorf("the batch names more than %d models", maxWorkloads)
	}
	return nil
}

// estimateBatch is estimateBackground for each of a batch's requests, at the batch tier.
func (c *Call) estimateBatch() {
	record := &c.record
	record.Tokens, record.Cost, record.Guessed, record.Basis = usage.Tokens{}, 0, false, ""
	for _, load := range c.batch.work {
		request := provider.Request{Endpoint: c.request.Endpoint, Model: cmp.Or(load.Model, record.Model)}
		costWith := func(output int64) usage.Money {
			total := provider.Result{Tokens: usage.Tokens{Input: load.Prompt, Output: output}}
			return c.rules.Prices.ChargeBatch(&request, &total, load.Requests).Cost
		}
		likely, longest := costWith(load.Likely), costWith(longestOutput(&load))
		record.Tokens = record.Tokens.Plus(usage.Tokens{Input: load.Prompt, Output: load.Likely})
		record.Cost, c.goodCost = min(record.Cost+longest, price.MaxCost), min(c.goodCost+likely, price.MaxCost)
	}
}

// meterBatch starts on a reply, unless it is an error or only a part.
func (c *Call) meterBatch(status int, header provider.Header) {
	if status >= http.StatusMultipleChoices || status == http.StatusPartialContent {
		return
	}
	c.batch.meter = c.request.NewBatchMeter(c.batch.id, header, c.rules.Prices, func(id string) string {
		model, _ := c.governor.options.Jobs.ModelOf(jobs.Name(c.record.Provider, id))
		return model
	})
}

// endBatchStep acts on what the reply said.
func (c *Call) endBatchStep(outcome usage.Outcome) {
	book, all := c.governor.options.Jobs, c.batch.meter.Close()
	if outcome != usage.Completed {
		return
	}
	for _, news := range all {
		name := jobs.Name(c.record.Provider, news.ID)
		switch c.batch.step {
		case provider.BatchUpload:
			book.KeepFile(name, c.batch.work)
		case provider.BatchSubmit:
			c.hold(news.ID)
		}
		if news.Billed {
			c.finishJob(news.ID, func(record *usage.Record) {
				record.Outcome = usage.Completed
				applyCharge(record, &news.Charge)
			})
		} else if news.ResultsFile != "" {
			book.Link(name, jobs.Name(c.record.Provider, news.ResultsFile))
		}
	}
}
