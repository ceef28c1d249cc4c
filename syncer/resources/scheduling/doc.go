// Package scheduling gives a tenant views of the PriorityClasses and RuntimeClasses that its profile allows.
package scheduling
