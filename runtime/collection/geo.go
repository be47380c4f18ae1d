package collection

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/rgen/rgen/internal/format/keyspace"
	"github.com/rgen/rgen/runtime"
)

const (
	maxLatitude = 85.05112878 // where the map of Redis ends
	maxNearby   = 10_000

	// insideEdge is about a centimetre, in degrees. A point right on the northern or eastern edge
	// would fall outside the last cell of the geohash.
	insideEdge = 1e-7
)

// Point is a place on Earth, in degrees. Lat is within ±85.05112878, and Lon within ±180.
type Point struct{ Lat, Lon float64 }

func (p Point) check() error {
	if math.Abs(p.Lat) <= maxLatitude && math.Abs(p.Lon) <= 180 {
		return nil
	}
	return fmt.Errorf("point %+v is %w: Lat is within ±%v, and Lon within ±180", p, ErrOutOfRange, maxLatitude)
}

// Nearby is a member that Search has found.
type Nearby[V any] struct {
	Member V
	Point  Point
	Meters float64 // from the centre of the search
}

// GeoConfig configures a geo index.
type GeoConfig struct {
	TTL time.Duration // of the whole geo index, from the write that finds none; zero for none
}

// Geo gives each of its members a place on Earth, to within about half a metre.
type Geo[V any] struct{ object object }

// NewGeo returns the handle of a geo index. It does not contact Redis.
func NewGeo[V any](c *runtime.Client, name runtime.Name, config GeoConfig) Geo[V] {
	return Geo[V]{newObject(c, keyspace.Geo, name).withTTL(config.TTL)}
}

// Add puts value at a point, or moves it there, and reports whether it was not a member before.
func (g Geo[V]) Add(ctx context.Context, value V, at Point) (added bool, err error) {
	return call(ctx, &g.object, "Add", func(ctx context.Context) (bool, error) {
		text, err := member(&g.object, value)
		if err == nil {
			err = at.check()
		}
		if err != nil {
			return false, err
		}
		lon, lat := min(at.Lon, 180-insideEdge), min(at.Lat, maxLatitude-insideEdge)
		n, err := g.object.command(ctx, growOp, 0, "GEOADD", lon, lat, text)
		return n > 0, err
	})
}

// Remove removes value, and reports whether it was a member.
func (g Geo[V]) Remove(ctx context.Context, value V) (was bool, err error) {
	n, err := changeMembers(ctx, &g.object, "Remove", shrinkOp, "ZREM", value)
	return n > 0, err
}

// Position returns where value is, and whether it is a member.
func (g Geo[V]) Position(ctx context.Context, value V) (at Point, ok bool, err error) {
	return lookup(ctx, &g.object, "Position", func(ctx context.Context) (Point, bool, error) {
		text, err := member(&g.object, value)
		if err != nil {
			return Point{}, false, err
		}
		pos := redis.NewGeoPosCmd(ctx, "geopos", g.object.Key, text)
		if err := g.object.read(ctx, pos); err != nil || len(pos.Val()) == 0 || pos.Val()[0] == nil {
			return Point{}, false, err
		}
		return Point{Lat: pos.Val()[0].Latitude, Lon: pos.Val()[0].Longitude}, true, nil
	})
}

// Distance returns the metres between two members over a spherical Earth, and whether both are members.
func (g Geo[V]) Distance(ctx context.Context, a, b V) (meters float64, ok bool, err error) {
	return lookup(ctx, &g.object, "Distance", func(ctx context.Context) (float64, bool, error) {
		both, err := members(&g.object, []V{a, b})
		if err != nil {
			return 0, false, err
		}
		dist := redis.NewFloatCmd(ctx, "geodist", g.object.Key, both[0], both[1], "m")
		if err := g.object.read(ctx, dist); err != nil {
			return 0, false, err
		}
		return dist.Val(), dist.Err() == nil, nil
	})
}

// Search returns the members within a radius of center, nearest first, and at most limit of them.
// The limit is 1 to 10,000. Redis looks at every member in the area, whatever the limit.
func (g Geo[V]) Search(ctx context.Context, center Point, meters float64, limit int) ([]Nearby[V], error) {
	return call(ctx, &g.object, "Search", func(ctx context.Context) ([]Nearby[V], error) {
		if err := center.check(); err != nil {
			return nil, err
		}
		if math.IsNaN(meters) || meters <= 0 || limit < 1 || limit > maxNearby {
			return nil, fmt.Errorf("radius %v or limit %d is %w: the radius is positive, and the limit 1 to %d",
				meters, limit, ErrOutOfRange, maxNearby)
		}
		const aroundTheEarth = 40e6
		search := redis.NewGeoSearchLocationCmd(ctx, &redis.GeoSearchLocationQuery{
			GeoSearchQuery: redis.GeoSearchQuery{
				Longitude: center.Lon, Latitude: center.Lat,
				Radius: min(meters, aroundTheEarth), RadiusUnit: "m", Sort: "ASC", Count: limit,
			},
			WithCoord: true, WithDist: true,
		}, "geosearch", g.object.Key)
		if err := g.object.read(ctx, search); err != nil {
			return nil, err
		}
		found := make([]Nearby[V], len(search.Val()))
		for i, place := range search.Val() {
			value, err := parseMember[V](place.Name)
			if err != nil {
				return nil, err
			}
			found[i] = Nearby[V]{value, Point{Lat: place.Latitude, Lon: place.Longitude}, place.Dist}
		}
		return found, nil
	})
}

// Len returns the number of members.
func (g Geo[V]) Len(ctx context.Context) (int, error) {
	n, err := g.object.count(ctx, "Len", "zcard")
	return int(n), err
}

// TTL returns the time until the geo index expires, or zero if it does not, and whether it has members.
func (g Geo[V]) TTL(ctx context.Context) (left time.Duration, ok bool, err error) {
	return g.object.timeLeft(ctx)
}

// Clear removes all members at once.
func (g Geo[V]) Clear(ctx context.Context) error {
	return g.object.run(ctx, "Clear", g.object.step(clearOp, "zset"))
}
