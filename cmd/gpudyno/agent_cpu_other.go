//go:build !linux

package main

func wakeSeldom() {}
