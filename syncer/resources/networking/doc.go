// Package networking syncs Ingresses, IngressClasses, EndpointSlices and ServiceCIDRs.
package networking
