package policy

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/Masterminds/semver/v3"
)

// AppRules says which apps may call AI hosts.
type AppRules struct {
	Unvetted  string     `json:"unvetted,omitempty" enum:"block,monitor" doc:"What happens to an app that no rule matches. The default is block."`
	Approved  []AppRule  `json:"approved,omitempty" doc:"Apps that may call."`
	Denied    []AppRule  `json:"denied,omitempty" doc:"Apps that are refused, also under unvetted: monitor."`
	Sites     SiteRules  `json:"sites,omitzero" doc:"Web chat sites, by host."`
	Catalogue []AppEntry `json:"catalogue,omitempty" doc:"More apps, or more ways to recognise a built-in one."`
}

// AppRule matches an app when every field that is set matches. A bare string in a file is a Name.
type AppRule struct {
	Name    string `json:"name,omitempty" case:"lower" doc:"A name from the catalogue, such as claude-code."`
	Path    string `json:"path,omitempty" doc:"The executable, or an interpreter's script. It may be a link, and may start with ~/."`
	SHA256  string `json:"sha256,omitempty" case:"lower" doc:"The hash of that file."`
	Signer  string `json:"signer,omitempty" doc:"An Apple team ID, or the name on an Authenticode certificate. It never matches on Linux."`
	Version string `json:"version,omitempty" doc:"A range, such as >=2.1 <3. An unknown version fails an approval and matches a denial."`
	Terms   `yaml:",inline"`
}

// Names of apps outside the catalogue. No catalogue name can equal or start with one.
const (
	OtherAppPrefix = "other:"
	UnknownApp     = "unknown" // the connection's owner could not be found
)

// App is what is known about a program that made a call or was found on disk.
type App struct {
	// Name is a catalogue name, OtherAppPrefix and the program's own name, or UnknownApp.
	Name    string `json:"name"`
	Title   string `json:"title,omitempty"`
	Kind    string `json:"kind,omitempty"`
	Version string `json:"version,omitempty"`
	// Path is the executable, or an interpreter's script, with symbolic links resolved.
	Path string `json:"path,omitempty"`
	// RulePaths holds the paths of the policy's rules that lead to Path on this machine.
	RulePaths []string `json:"-"`
	// Aliases are other names by which rules match it.
	Aliases  []Alias `json:"-"`
	Evidence string  `json:"evidence,omitempty"`
	// SHA256 and Signer describe the file at Path. They are filled for inventory and where a rule pins them.
	SHA256 string `json:"sha256,omitempty"`
	Signer string `json:"signer,omitempty"`

	RefusalStatus    int  `json:"-"` // zero when the app shows the message whatever the status
	Browser          bool `json:"-"`
	PinsCertificates bool `json:"-"`
}

// Alias is an app's earlier or later name, or that of the app which carries it, with the version that goes with it.
type Alias struct{ Name, Version string }

// as gives the app's version under one of its names. An empty name is its own.
func (a *App) as(name string) (version string, known bool) {
	if i := slices.IndexFunc(a.Aliases, func(alias Alias) bool { return alias.Name == name }); i >= 0 {
		return a.Aliases[i].Version, true
	}
	return a.Version, name == "" || name == a.Name
}

// Status is the HTTP status with which this app shows its user a refusal.
func (a App) Status(cause Cause) int {
	if a.RefusalStatus != 0 && cause.Status() < http.StatusInternalServerError {
		return a.RefusalStatus
	}
	return cause.Status()
}

// Rule is a rule for this app that outlasts its updates. Outside the catalogue a name proves nothing, so it is the path.
func (a App) Rule() AppRule {
	if strings.HasPrefix(a.Name, OtherAppPrefix) {
		return AppRule{Path: a.Path}
	}
	return AppRule{Name: a.Name}
}

// AppDecision is a policy's answer about one app.
type AppDecision struct {
	Standing Standing
	Block    bool
	// Refusal is nil for an approved app, and under a policy with no app rules.
	// Where Block is false, it says what enforcement would have refused.
	Refusal *Refusal
	// Why is the clause of Refusal that gives the reason, with a denial's note.
	Why string
}

// DecideApp gives an app's standing for calls on the named key. A nil document has no rules.
func (d *Document) DecideApp(app App, key string, now time.Time) AppDecision {
	if d == nil || d.Apps == nil {
		return AppDecision{Standing: Unvetted}
	}
	var found verdict
	scope := d.scopeOf(key)
	weigh := func(standing Standing, rules []AppRule) {
		for i := range rules {
			rule := &rules[i]
			if !rule.Selects(&app) {
				continue
			}
			if reach := scope.narrowness(&rule.Terms); reach > 0 && rule.fits(&app, standing) {
				found.weigh(ruling{standing, &rule.Terms, reach}, now)
			}
		}
	}
	weigh(Approved, d.Apps.Approved)
	weigh(Denied, d.Apps.Denied)
	switch found.standing {
	case Approved:
		return AppDecision{Standing: Approved}
	case Denied:
		return AppDecision{Denied, true, d.appRefusal(app, found), found.reason()}
	default:
		return AppDecision{Unvetted, d.Apps.Unvetted != "monitor", d.appRefusal(app, found), found.reason()}
	}
}

// Selects reports whether the rule's name and path match, so that its hash and signer are worth computing.
func (r *AppRule) Selects(app *App) bool {
	_, named := app.as(r.Name)
	return named && (r.Path == "" || r.Path == app.Path || slices.Contains(app.RulePaths, r.Path))
}

// fits is for an app that the rule selects.
func (r *AppRule) fits(app *App, standing Standing) bool {
	if app.Name == UnknownApp ||
		r.SHA256 != "" && r.SHA256 != app.SHA256 ||
		r.Signer != "" && !strings.EqualFold(r.Signer, app.Signer) {
		return false
	}
	if r.Version == "" {
		return true
	}
	versions, rangeErr := semver.NewConstraint(r.Version)
	stated, _ := app.as(r.Name)
	version, versionErr := semver.NewVersion(stated)
	if rangeErr != nil || versionErr != nil {
		return standing == Denied // hiding a version neither earns an approval nor escapes a denial
	}
	versions.IncludePrerelease = true
	return versions.Check(version)
}

func (d *Document) appRefusal(a App, found verdict) *Refusal {
	if a.Name == UnknownApp {
		return &Refusal{Cause: CauseApp, Message: "Edge blocked this call: it could not tell which program made it, " +
			"and only approved apps may use AI services. Run the program directly on this machine, as your own user."}
	}
	subject := strings.TrimSpace(a.Name + " " + a.Version)
	if a.Path != "" {
		subject += " (" + a.Path + ")"
	}
	advice := "Use an approved app (`edge apps` lists them) or ask your administrator."
	switch {
	case found.standing == Denied:
	case d.InFleet:
		advice = fmt.Sprintf("Ask for it with `edge apps request %s`.", pastable(a.Name))
	default:
		advice = fmt.Sprintf("If the policy is yours, run `edge apps approve %s`.", pastable(a.Name))
	}
	return &Refusal{Cause: CauseApp, Message: fmt.Sprintf("Edge blocked the app %s: %s %s", subject, found.reason(), advice)}
}

// pastable gives a name that is one plain word to every shell, or else a placeholder.
func pastable(name string) string {
	if name == "" || strings.Trim(strings.ToLower(name), "abcdefghijklmnopqrstuvwxyz0123456789:._-/@") != "" {
		return "NAME"
	}
	return name
}
