// Command edge is the laptop agent and its command line.
package main

import (
	_ "embed"
	"runtime/debug"
	"time"

	"github.com/spf13/cobra"

	"github.com/edge-governance/edge/agent/statedir"
	"github.com/edge-governance/edge/cmd/internal/command"
)

//go:embed help.txt
var helpText string

// Most commands are over within startUp, and so is an agent's start. At its usual pace, the garbage collector would
// take a tenth of their time to save a few megabytes.
const startUp, startUpGCPercent = 250 * time.Millisecond, 400

func main() {
	usual := debug.SetGCPercent(startUpGCPercent)
	time.AfterFunc(startUp, func() { debug.SetGCPercent(usual) })
	command.Main(rootCommand())
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "edge",
		Short: "Identify, limit and meter the AI calls made on this machine",
	}
	command.Explain(root, helpText)
	root.PersistentFlags().String("state-dir", "",
		"the agent's state folder, which picks the agent (default $EDGE_STATE_DIR, or the system's usual place)")
	command.AddSection(root, "Run the agent, and send calls through it",
		runCommand(),
		execCommand(),
		envCommand(),
		demoCommand(),
		installCommand(),
		uninstallCommand(),
		serviceCommand(),
		caCommand(),
	)
	command.AddSection(root, "Decide what is allowed",
		policyCommand(),
		keysCommand(),
		appsCommand(),
		mcpCommand(),
		endpointsCommand(),
		guardCommand(),
	)
	command.AddSection(root, "See what has happened",
		statusCommand(),
		statuslineCommand(),
		usageCommand(),
		logCommand(),
		pricesCommand(),
		metricsCommand(),
		doctorCommand(),
		dashboardCommand(),
		trayCommand(),
	)
	command.AddSection(root, "Work with a fleet",
		enrollCommand(),
		loginCommand(),
		syncCommand(),
		budgetCommand(),
	)
	return root
}

// stateDir is the folder of the agent that the command is about.
func stateDir(cmd *cobra.Command) (statedir.Dir, error) {
	return statedir.Find(cmd.Flag("state-dir").Value.String())
}
