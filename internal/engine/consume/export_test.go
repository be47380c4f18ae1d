package consume

// AlonePatience lets a test shorten it.
var AlonePatience = &alonePatience
