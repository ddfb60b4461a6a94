// Package detect turns Kubernetes audit events into findings about webhook configurations.
//
// A Digester reduces each event to small facts, and may run in parallel. A Detector holds one
// cluster's history, observes facts and reports findings. Neither does I/O, starts goroutines or
// reads the wall clock.
package detect
