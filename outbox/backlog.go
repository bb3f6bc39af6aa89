package outbox

// A WaitReason says why an endpoint's pending messages are not being sent.
type WaitReason string

// The reasons. Later releases may add more.
const (
	// WaitRate means that the endpoint has had as many attempts as its rate allows.
	WaitRate WaitReason = "rate"
	// WaitSlowed means that the endpoint responded that it is overloaded.
	WaitSlowed WaitReason = "slowed"
	// WaitRetry means that the next message failed, and waits for its retry.
	WaitRetry WaitReason = "retry"
	// WaitSender means a failure of the sender's own, which is in the sender's log.
	WaitSender WaitReason = "sender"
)
