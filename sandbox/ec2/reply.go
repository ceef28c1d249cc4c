package ec2

import (
	"encoding/xml"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/util/uuid"
)

// Error codes that are used in several places.
const (
	authFailure   = "AuthFailure"
	unauthorized  = "UnauthorizedOperation"
	throttled     = "RequestLimitExceeded"
	internalError = "InternalError"
	noCapacity    = "InsufficientInstanceCapacity"
	invalidValue  = "InvalidParameterValue"
)

// failure is an error as AWS reports it.
type failure struct {
	Code    string `json:"__type"`
	Message string `json:"message"`
}

func fail(code, format string, args ...any) *failure {
	return &failure{code, fmt.Sprintf(format, args...)}
}

func (f *failure) status() int {
	switch f.Code {
	case authFailure:
		return http.StatusUnauthorized
	case unauthorized:
		return http.StatusForbidden
	case throttled:
		return http.StatusServiceUnavailable
	case internalError, noCapacity:
		return http.StatusInternalServerError
	}
	return http.StatusBadRequest
}

// reply has the fields of every EC2 response. An action sets its own.
type reply struct {
	XMLName      xml.Name
	RequestID    string                 `xml:"requestId,omitempty"`
	NextToken    string                 `xml:"nextToken,omitempty"`
	Return       bool                   `xml:"return,omitempty"`
	GroupID      string                 `xml:"groupId,omitempty"`
	Instances    *set[instanceXML]      `xml:"instancesSet"`
	Reservations *set[reservationXML]   `xml:"reservationSet"`
	Subnets      *set[subnetXML]        `xml:"subnetSet"`
	Images       *set[imageXML]         `xml:"imagesSet"`
	Types        *set[typeXML]          `xml:"instanceTypeSet"`
	Offerings    *set[offeringXML]      `xml:"instanceTypeOfferingSet"`
	SpotPrices   *set[spotPriceXML]     `xml:"spotPriceHistorySet"`
	Groups       *set[securityGroupXML] `xml:"securityGroupInfo"`
}

type set[T any] struct {
	Items []T `xml:"item"`
}

func setOf[S, T any](items []S, convert func(S) T) *set[T] {
	s := &set[T]{}
	for _, item := range items {
		s.Items = append(s.Items, convert(item))
	}
	return s
}

type tagXML struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

func tagSet(tags map[string]string) *set[tagXML] {
	return setOf(slices.Sorted(maps.Keys(tags)), func(key string) tagXML { return tagXML{key, tags[key]} })
}

type failureXML struct {
	XMLName   xml.Name `xml:"Response"`
	Error     *failure `xml:"Errors>Error"`
	RequestID string
}

func writeXML(w http.ResponseWriter, action string, answer reply, failed *failure) {
	id := string(uuid.NewUUID())
	w.Header().Set("Content-Type", "text/xml;charset=UTF-8")
	w.Header().Set("X-Amzn-Requestid", id)
	if failed != nil {
		w.WriteHeader(failed.status())
		_ = xml.NewEncoder(w).Encode(failureXML{Error: failed, RequestID: id})
		return
	}
	answer.XMLName = xml.Name{Space: "http://ec2.amazonaws.com/doc/2016-11-15/", Local: action + "Response"}
	answer.RequestID = id
	_ = xml.NewEncoder(w).Encode(answer)
}
