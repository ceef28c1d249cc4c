// Package kinds holds the small kinds, one in each file: a declaration and its pure translation.
package kinds
