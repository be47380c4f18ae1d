// Package must ends a test or a benchmark at an error that it does not expect.
package must

// Failure is what Do and Get panic with.
type Failure struct{ error }

// Do panics if there is an error.
func Do(err error) {
	if err != nil {
		panic(Failure{err})
	}
}

// Get returns the value, or panics if there is an error.
func Get[T any](value T, err error) T {
	Do(err)
	return value
}
