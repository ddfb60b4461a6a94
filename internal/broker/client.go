// Package broker holds the Kafka calls that reading a topic and keeping state in one have in common.
//
// It fetches through kafka-go's Client and not its Reader, which stalls or skips in silence when an
// offset is out of range, commits partitions that it has lost, and panics on runs of empty batches.
package broker

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/segmentio/kafka-go"
)

const (
	// requestTimeout is the least that Azure Event Hubs advises.
	requestTimeout = 20 * time.Second
	// lookupTimeout keeps the news of a wrong address within seconds.
	lookupTimeout = 6 * time.Second
)

// Client talks to one Kafka cluster. It is safe for concurrent use.
type Client struct {
	*kafka.Client
	brokers   []string
	transport *kafka.Transport
}

// New returns a client whose connections belong to the transport.
func New(brokers []string, transport *kafka.Transport) *Client {
	return &Client{
		Client:    &kafka.Client{Addr: kafka.TCP(brokers...), Transport: transport, Timeout: requestTimeout},
		brokers:   brokers,
		transport: transport,
	}
}

// Partition names one partition of a topic.
type Partition struct {
	Topic string
	ID    int
}

func (p Partition) String() string { return p.Topic + "/" + strconv.Itoa(p.ID) }

// Partitions lists the partitions of the topics. It never creates a topic.
func (c *Client) Partitions(ctx context.Context, topics ...string) ([]Partition, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	response, err := c.Metadata(ctx, &kafka.MetadataRequest{Topics: topics})
	if err != nil {
		return nil, c.Explain(err)
	}
	var partitions []Partition
	for _, topic := range response.Topics {
		if topic.Error != nil {
			return nil, c.Explain(fmt.Errorf("topic %q: %w", topic.Name, topic.Error))
		}
		for _, partition := range topic.Partitions {
			partitions = append(partitions, Partition{topic.Name, partition.ID})
		}
	}
	return partitions, nil
}

// Explain adds the brokers' addresses and the likely cause to an error.
func (c *Client) Explain(err error) error {
	return &explained{brokers: strings.Join(c.brokers, ","), cause: c.cause(err), err: err}
}

var methodName = regexp.MustCompile(`kafka\.\(\*Client\)\.\w+: `)

type explained struct {
	brokers, cause string
	err            error
}

func (e *explained) Unwrap() error { return e.err }

func (e *explained) Error() string {
	detail := methodName.ReplaceAllString(e.err.Error(), "")
	if code := kafka.Error(0); errors.As(e.err, &code) {
		// kafka-go appends a paragraph from the protocol guide to each error code.
		detail = strings.Replace(detail, code.Error(), code.Title(), 1)
	}
	return fmt.Sprintf("Kafka at %s: %s (%s)", e.brokers, e.cause, detail)
}

func (c *Client) cause(err error) string {
	var certificate *tls.CertificateVerificationError
	switch {
	case errors.Is(err, kafka.UnknownTopicOrPartition):
		return "the topic does not exist"
	case errors.Is(err, kafka.SASLAuthenticationFailed):
		return "authentication failed: check the SASL user name, password and mechanism"
	case errors.Is(err, kafka.UnsupportedSASLMechanism), errors.Is(err, kafka.IllegalSASLState):
		return "authentication failed: the broker does not offer this SASL mechanism"
	case errors.Is(err, kafka.TopicAuthorizationFailed), errors.Is(err, kafka.GroupAuthorizationFailed):
		return "this user is not authorized: check the broker's ACLs"
	case errors.Is(err, kafka.InvalidSessionTimeout):
		return "the broker does not allow this session timeout"
	case errors.Is(err, kafka.InconsistentGroupProtocol):
		return "the consumer group is in use by another program, or by tussle in its other mode"
	case errors.As(err, new(kafka.Error)):
		return "the broker refused a request"
	case errors.As(err, &certificate):
		return "the broker's TLS certificate is not trusted"
	case strings.Contains(err.Error(), "tls: "):
		return "the TLS handshake failed: check that the port speaks TLS, and the client certificate"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return "the broker closed the connection" + c.missingSecurity()
	default:
		return "the broker is unreachable"
	}
}

// missingSecurity guesses, because a broker hangs up without a word on a client that lacks TLS or SASL.
func (c *Client) missingSecurity() string {
	switch t := c.transport; {
	case t.TLS == nil && t.SASL == nil:
		return ": it may require TLS or SASL authentication"
	case t.TLS == nil:
		return ": authentication failed (check the SASL user name and password), or it requires TLS"
	case t.SASL == nil:
		return ": check that the port speaks TLS, and whether it requires SASL authentication or a client certificate"
	default:
		return ": authentication failed (check the SASL user name and password), or the port does not speak TLS"
	}
}

// Refused tells an error that the broker meant, and will repeat, from an outage.
func Refused(err error) bool {
	code := kafka.Error(0)
	return errors.As(err, &code) && (!code.Temporary() || code == kafka.UnknownTopicOrPartition)
}

// Retry calls try until it succeeds, returns a backoff.Permanent error, or ctx ends.
func Retry(ctx context.Context, try func() error) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.InitialInterval, pauses.MaxInterval = 100*time.Millisecond, 2*time.Second
	_, err := backoff.Retry(ctx, func() (struct{}, error) { return struct{}{}, try() },
		backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(0))
	return err
}
