// Package store holds the flash sale's Redis objects, as generated from rgen.yaml.
package store

//go:generate go tool rgen generate

// SKU names a product.
type SKU string

// State is how far an order has come.
type State string

// An order is placed, and then either expires or is paid and shipped.
const (
	Placed  State = "placed"
	Expired State = "expired"
	Paid    State = "paid"
	Shipped State = "shipped"
)

// With returns the order in another state.
func (o Order) With(state State) Order {
	o.State = state
	return o
}
