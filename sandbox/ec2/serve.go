package ec2

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// actions run with the cloud locked. What they return shares no memory that may change.
var actions = map[string]func(*Cloud, query) (reply, *failure){
	"RunInstances":                  (*Cloud).runInstances,
	"DescribeInstances":             (*Cloud).describeInstances,
	"TerminateInstances":            (*Cloud).terminateInstances,
	"ModifyInstanceAttribute":       (*Cloud).modifyInstanceAttribute,
	"CreateTags":                    (*Cloud).createTags,
	"DescribeSubnets":               (*Cloud).describeSubnets,
	"DescribeImages":                (*Cloud).describeImages,
	"DescribeInstanceTypes":         (*Cloud).describeInstanceTypes,
	"DescribeInstanceTypeOfferings": (*Cloud).describeInstanceTypeOfferings,
	"DescribeSpotPriceHistory":      (*Cloud).describeSpotPriceHistory,
	"CreateSecurityGroup":           (*Cloud).createSecurityGroup,
	"AuthorizeSecurityGroupIngress": (*Cloud).authorizeSecurityGroupIngress,
	"DescribeSecurityGroups":        (*Cloud).describeSecurityGroups,
	"DeleteSecurityGroup":           (*Cloud).deleteSecurityGroup,
}

// injected holds the faults that one call gets.
type injected struct {
	delay        time.Duration
	refusal      *failure
	broken, lost bool
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, ControlPath) {
		c.control.ServeHTTP(w, r)
		return
	}
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	action, pricing := strings.CutPrefix(r.Header.Get("X-Amz-Target"), "AWSPriceListService.")
	var params url.Values
	if !pricing {
		if params, err = url.ParseQuery(string(body)); err != nil {
			writeXML(w, "", reply{}, fail("MalformedQueryString", "%v", err))
			return
		}
		action = params.Get("Action")
	}

	injected := c.admit(action, r.Header.Get("Authorization"))
	if injected.delay > 0 {
		select {
		case <-c.options.Clock.After(injected.delay):
		case <-c.ctx.Done():
		}
	}
	var answer reply
	var prices priceList
	failed := injected.refusal
	if failed == nil && pricing {
		prices, failed = c.getProducts(action, body)
	} else if failed == nil {
		answer, failed = c.perform(action, query(params))
	}
	if injected.lost {
		panic(http.ErrAbortHandler)
	}
	if injected.broken {
		failed = fail(internalError, "An internal error has occurred.")
	}
	if pricing {
		writePrices(w, prices, failed)
	} else {
		writeXML(w, action, answer, failed)
	}
}

func (c *Cloud) admit(action, authorization string) injected {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls[action]++
	f := injected{lost: c.faults.Hits(action, c.faults.LostReplies), broken: c.faults.Hits(action, c.faults.ServerErrors)}
	if c.faults.Hits(action, c.faults.SlowCalls) {
		f.delay = c.faults.Delay.Duration
	}
	switch {
	case c.faults.BadCredentials || !strings.Contains(authorization, "Credential="+c.options.AccessKey+"/"):
		f.refusal = fail(authFailure, "AWS was not able to validate the provided access credentials")
	case c.faults.Hits(action, c.faults.Throttle), action == "RunInstances" && !c.faults.MayLaunch(c.options.Clock.Now()):
		f.refusal = fail(throttled, "Request limit exceeded.")
	case slices.Contains(c.faults.Denied, action):
		user := fmt.Sprintf("arn:aws:iam::%s:user/local", Account)
		f.refusal = fail(unauthorized, "User: %s is not authorized to perform: %s. Encoded message: %s", user, action, newID("m"))
	}
	return f
}

func (c *Cloud) perform(action string, q query) (reply, *failure) {
	act, ok := actions[action]
	if !ok {
		return reply{}, fail("InvalidAction", "The action %s is not valid for this web service.", action)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return act(c, q)
}
