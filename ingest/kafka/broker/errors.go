package broker

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/segmentio/kafka-go"
	"github.com/segmentio/kafka-go/protocol"
)

// ErrNoToken marks a login that failed before the broker was asked.
var ErrNoToken = errors.New("getting a token")

// Explain adds the brokers' addresses and the likely cause to an error.
func (c *Client) Explain(err error) error {
	return &explained{brokers: strings.Join(c.brokers, ","), cause: cause(err), err: err}
}

// explainFirstContact also guesses, because a broker hangs up without a word on a client that lacks TLS or SASL.
// Once a connection has worked, hanging up means a restart or an expired session instead.
func (c *Client) explainFirstContact(err error) error {
	var guess string
	switch t := c.transport; {
	case !hungUp(err):
	case t.TLS == nil && t.SASL == nil:
		guess = ": it may require TLS or SASL authentication"
	case t.TLS == nil:
		guess = ": authentication failed (check the SASL credentials), or it requires TLS"
	case t.SASL == nil:
		guess = ": check that the port speaks TLS, and whether it requires SASL authentication or a client certificate"
	default:
		guess = ": authentication failed (check the SASL credentials), or the port does not speak TLS"
	}
	return &explained{brokers: strings.Join(c.brokers, ","), cause: cause(err) + guess, err: err}
}

var methodName = regexp.MustCompile(`kafka\.\(\*Client\)\.\w+: `)

type explained struct {
	brokers, cause string
	err            error
}

func (e *explained) Unwrap() error { return e.err }

func (e *explained) Error() string {
	detail := methodName.ReplaceAllString(e.err.Error(), "")
	if code, ok := errors.AsType[kafka.Error](e.err); ok {
		// kafka-go appends a paragraph from the protocol guide to each error code.
		detail = strings.Replace(detail, code.Error(), code.Title(), 1)
	}
	return fmt.Sprintf("Kafka at %s: %s (%s)", e.brokers, e.cause, detail)
}

func cause(err error) string {
	switch {
	case errors.Is(err, ErrNoToken):
		return "cannot log in"
	case isAny(err, kafka.UnknownTopicOrPartition, protocol.ErrNoTopic, protocol.ErrNoPartition):
		return "the topic does not exist"
	case isAny(err, kafka.LeaderNotAvailable, kafka.NotLeaderForPartition, protocol.ErrNoLeader):
		return "the partition has no leader"
	case isAny(err, kafka.NotEnoughReplicas, kafka.NotEnoughReplicasAfterAppend):
		return "too few replicas are in sync"
	case isAny(err, kafka.GroupCoordinatorNotAvailable, kafka.NotCoordinatorForGroup, kafka.GroupLoadInProgress):
		return "the consumer group has no coordinator"
	case errors.Is(err, errThrottled):
		return "this user's read quota is too small"
	case errors.Is(err, kafka.SASLAuthenticationFailed):
		return "authentication failed: check the SASL credentials and mechanism"
	case isAny(err, kafka.UnsupportedSASLMechanism, kafka.IllegalSASLState):
		return "authentication failed: the broker does not offer this SASL mechanism"
	case isAny(err, kafka.TopicAuthorizationFailed, kafka.GroupAuthorizationFailed):
		return "this user is not authorized: check the broker's ACLs"
	case errors.Is(err, kafka.InvalidSessionTimeout):
		return "the broker does not allow this session timeout"
	case errors.Is(err, kafka.InconsistentGroupProtocol):
		return "the consumer group is in use by another program, or by tussle in its other mode"
	case isAny(err, kafka.UnknownMemberId, kafka.IllegalGeneration):
		return "the consumer group has rebalanced without this member"
	case errors.As(err, new(kafka.Error)) && !errors.Is(err, kafka.BrokerNotAvailable):
		return "the broker refused a request"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "the broker's TLS certificate is not trusted"
	case strings.Contains(err.Error(), "tls: "):
		return "the TLS handshake failed: check that the port speaks TLS, and the client certificate"
	case hungUp(err):
		return "the broker closed the connection"
	default:
		return "the broker is unreachable"
	}
}

func hungUp(err error) bool {
	return isAny(err, io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE)
}

func isAny(err error, targets ...error) bool {
	return slices.ContainsFunc(targets, func(target error) bool { return errors.Is(err, target) })
}

// codeError returns the error that a response's code stands for, or nil.
func codeError(code int16) error {
	if code == 0 {
		return nil
	}
	return kafka.Error(code)
}
