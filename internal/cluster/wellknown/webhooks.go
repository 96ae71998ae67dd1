package wellknown

import "strings"

// FailedCall begins what the API server says of an admission webhook that it could not reach. The name follows, in quotes.
const FailedCall = "failed calling webhook "

// UnreachableWebhook returns the webhook of such a message, or "".
func UnreachableWebhook(message string) string {
	_, rest, _ := strings.Cut(message, FailedCall+`"`)
	name, _, _ := strings.Cut(rest, `"`)
	return name
}
