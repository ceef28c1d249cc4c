// Package config copies the ConfigMaps and Secrets that synced objects refer to.
package config
