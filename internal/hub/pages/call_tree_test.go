package pages_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/gpudyno/gpudyno/internal/hub/pages"
	"github.com/gpudyno/gpudyno/internal/hubtest"
	"github.com/gpudyno/gpudyno/schemas"
)

// largeProfile has the given number of stacks of 60 frames, which part at random. Each has 1 µs of GPU time.
func largeProfile(stacks int) (profile schemas.Profile) {
	const depth, choices = 60, 50
	for i := range int32(depth * choices) {
		place := schemas.Place{File: fmt.Sprintf("/src/layer%d.py", i/choices), Line: schemas.Some(i), Function: "forward"}
		profile.Frames = append(profile.Frames, schemas.ProfileFrame{Place: place, Kind: []string{"own", "library"}[i/choices%2]})
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range stacks {
		stack := schemas.ProfileStack{GPUNS: 1000}
		for level := range int32(depth) {
			stack.Frames = append(stack.Frames, level*choices+min(choices-1, int32(random.ExpFloat64()/2)))
		}
		profile.Stacks = append(profile.Stacks, stack)
	}
	return profile
}

func TestCallTreeSharesFramesAndKeepsEachStacksTime(t *testing.T) {
	profile := schemas.Profile{Frames: make([]schemas.ProfileFrame, 3), Stacks: []schemas.ProfileStack{
		{Frames: []int32{0, 1}, GPUNS: 10}, {Frames: []int32{0, 2}, GPUNS: 30}, {Frames: []int32{0}, IdleNS: 4, HostNS: 5}, {HostNS: 1},
	}}
	want := &pages.CallTree{Frames: profile.Frames, Nodes: [][5]int64{{-1, 0, 0, 4, 5}, {0, 1, 30, 0, 0}, {0, 2, 10, 0, 0}}, Rest: [3]int64{0, 0, 1}}
	if diff := cmp.Diff(want, pages.NewCallTree(profile, 1000)); diff != "" {
		t.Error(diff)
	}
}

func TestCallTreeIsCutToItsSizeWithoutLosingTime(t *testing.T) {
	const maxBytes = 100_000
	profile := largeProfile(5000)
	// This stack is short, but has all the idle time.
	profile.Stacks = append(profile.Stacks, schemas.ProfileStack{Frames: []int32{49, 99}, IdleNS: 1})
	tree := pages.NewCallTree(profile, maxBytes)
	text, err := json.Marshal(tree)
	hubtest.Must(t, err)
	gpuNS, idleLine := tree.Rest[0], int32(0)
	for _, node := range tree.Nodes {
		if gpuNS += node[2]; node[3] > 0 {
			idleLine = tree.Frames[node[1]].Line.V
		}
	}
	if !tree.Cut || len(text) > maxBytes || len(text) < maxBytes/4 || gpuNS != 5e6 || idleLine != 99 {
		t.Errorf("cut: %v, with %d bytes, %d ns of GPU time, and the idle time at line %d", tree.Cut, len(text), gpuNS, idleLine)
	}
}
