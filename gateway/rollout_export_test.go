package gateway

import "time"

// NeverGiveTurns keeps a new policy from asking any device to sync. One that polls again later than repollWithin
// counts as having missed the policy.
func (s *Server) NeverGiveTurns(repollWithin time.Duration) {
	s.exchange.Turns, s.exchange.RepollWithin, s.exchange.SendTime = nil, repollWithin, time.Hour
}

// GiveTurns lets that many devices be asked to sync at a time, each for as long as it takes.
func (s *Server) GiveTurns(count int) {
	s.exchange.Turns, s.exchange.LongestTurn, s.exchange.RepollWithin = make(chan struct{}, count), time.Hour, time.Hour
}

// Listeners counts the devices that are waiting for events, and a few parts of the gateway.
func (s *Server) Listeners() int { return s.events.Topics() }
