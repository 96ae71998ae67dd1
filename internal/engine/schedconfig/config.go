// Package schedconfig reads a KubeSchedulerConfiguration, with kube-scheduler's defaults.
//
// A setting that would change where a pod lands is either honoured or refused by name, never passed over.
package schedconfig

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	baseconfig "k8s.io/component-base/config/v1alpha1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/engine"
)

// Config is a configuration with every default filled in.
type Config struct {
	Profiles []engine.Profile
	// VolumeTimeouts holds, by scheduler name, how long a pod waits on its node for its claims to be bound.
	VolumeTimeouts             map[string]time.Duration
	Client                     baseconfig.ClientConnectionConfiguration
	Election                   Election
	InitialBackoff, MaxBackoff time.Duration
	// Profiling, unlike in kube-scheduler, is off unless the file turns it on.
	Profiling bool
	// Notes are sentences about settings that only limit kube-scheduler's search, and that Berth has no use for.
	Notes []string
}

// Election says how replicas choose the one that acts.
type Election struct {
	Enabled                                   bool
	Namespace, Name                           string
	LeaseDuration, RenewDeadline, RetryPeriod time.Duration
}

// Default returns the configuration of a scheduler that has no file and goes by this name.
func Default(schedulerName string) *Config {
	config, _ := resolve(&configv1.KubeSchedulerConfiguration{Profiles: []configv1.KubeSchedulerProfile{{SchedulerName: &schedulerName}}})
	return config
}

func resolve(file *configv1.KubeSchedulerConfiguration) (*Config, error) {
	if len(file.Extenders) > 0 {
		return nil, fmt.Errorf("extenders: Berth cannot call the extender at %q", file.Extenders[0].URLPrefix)
	}
	c := &Config{
		VolumeTimeouts: map[string]time.Duration{},
		Client:         file.ClientConnection,
		InitialBackoff: seconds(ptr.Deref(file.PodInitialBackoffSeconds, 1)),
		MaxBackoff:     seconds(ptr.Deref(file.PodMaxBackoffSeconds, 10)),
		Profiling:      ptr.Deref(file.EnableProfiling, false),
	}
	c.Client.ContentType = cmp.Or(c.Client.ContentType, runtime.ContentTypeProtobuf)
	if c.Client.QPS == 0 && c.Client.Burst == 0 {
		c.Client.QPS = -1 // unlike kube-scheduler, it leaves it to the API server to say how much is too much
	}
	c.Client.QPS, c.Client.Burst = cmp.Or(c.Client.QPS, 50), cmp.Or(c.Client.Burst, 100)
	switch {
	case c.Client.Burst < 0:
		return nil, errors.New("clientConnection.burst must not be negative")
	case c.InitialBackoff <= 0:
		return nil, errors.New("podInitialBackoffSeconds must be above 0")
	case c.MaxBackoff < c.InitialBackoff:
		return nil, errors.New("podMaxBackoffSeconds must be at least podInitialBackoffSeconds")
	}
	if err := c.noteSampling(file.PercentageOfNodesToScore); err != nil {
		return nil, err
	}

	if len(file.Profiles) == 0 {
		file.Profiles = []configv1.KubeSchedulerProfile{{}}
	}
	if len(file.Profiles) == 1 && file.Profiles[0].SchedulerName == nil {
		file.Profiles[0].SchedulerName = new(corev1.DefaultSchedulerName)
	}
	for i := range file.Profiles {
		if err := c.addProfile(&file.Profiles[i]); err != nil {
			return nil, fmt.Errorf("profiles[%d].%w", i, err)
		}
	}
	if err := c.setElection(&file.LeaderElection); err != nil {
		return nil, fmt.Errorf("leaderElection.%w", err)
	}
	return c, nil
}

func (c *Config) addProfile(written *configv1.KubeSchedulerProfile) error {
	p := profile{Profile: engine.DefaultProfile(), volumeTimeout: 10 * time.Minute}
	p.SchedulerName = ptr.Deref(written.SchedulerName, "")
	switch {
	case p.SchedulerName == "":
		return errors.New("schedulerName is missing")
	case c.serves(p.SchedulerName):
		return fmt.Errorf("schedulerName: an earlier profile is also named %q", p.SchedulerName)
	}
	if err := c.noteSampling(written.PercentageOfNodesToScore); err != nil {
		return err
	}
	if written.Plugins != nil {
		if err := p.setPlugins(written.Plugins); err != nil {
			return fmt.Errorf("plugins.%w", err)
		}
	}
	for i, entry := range written.PluginConfig {
		if slices.ContainsFunc(written.PluginConfig[:i], func(earlier configv1.PluginConfig) bool { return earlier.Name == entry.Name }) {
			return fmt.Errorf("pluginConfig[%d]: %s is configured twice", i, entry.Name)
		}
		if err := p.setArgs(entry); err != nil {
			return fmt.Errorf("pluginConfig[%d] (%s): %w", i, entry.Name, err)
		}
	}
	c.Profiles, c.VolumeTimeouts[p.SchedulerName] = append(c.Profiles, p.Profile), p.volumeTimeout
	return nil
}

type profile struct {
	engine.Profile
	volumeTimeout time.Duration
}

func (c *Config) serves(schedulerName string) bool {
	return slices.ContainsFunc(c.Profiles, func(p engine.Profile) bool { return p.SchedulerName == schedulerName })
}

func (c *Config) noteSampling(percentage *int32) error {
	const note = "percentageOfNodesToScore has no effect: Berth always scores every node."
	switch share := ptr.Deref(percentage, 0); {
	case share < 0 || share > 100:
		return errors.New("percentageOfNodesToScore must be from 0 to 100")
	case share != 0 && share != 100 && !slices.Contains(c.Notes, note):
		c.Notes = append(c.Notes, note)
	}
	return nil
}

func (c *Config) setElection(written *baseconfig.LeaderElectionConfiguration) error {
	lease, replacesDefault := kube.BerthScheduler, c.serves(corev1.DefaultSchedulerName)
	if replacesDefault {
		lease = configv1.SchedulerDefaultLockObjectName
	}
	c.Election = Election{
		Enabled:       ptr.Deref(written.LeaderElect, true),
		Namespace:     cmp.Or(written.ResourceNamespace, configv1.SchedulerDefaultLockObjectNamespace),
		Name:          cmp.Or(written.ResourceName, lease),
		LeaseDuration: cmp.Or(written.LeaseDuration.Duration, 15*time.Second),
		RenewDeadline: cmp.Or(written.RenewDeadline.Duration, 10*time.Second),
		RetryPeriod:   cmp.Or(written.RetryPeriod.Duration, 2*time.Second),
	}
	switch e := c.Election; {
	case !e.Enabled:
		return nil
	case cmp.Or(written.ResourceLock, "leases") != "leases":
		return fmt.Errorf("resourceLock is %q, and must be leases", written.ResourceLock)
	case e.RetryPeriod < 0 || e.RenewDeadline <= e.RetryPeriod*6/5:
		return errors.New("renewDeadline must be above 1.2 times retryPeriod, and both above 0")
	case e.LeaseDuration.Truncate(time.Second) <= e.RenewDeadline:
		return errors.New("leaseDuration, in whole seconds, must be above renewDeadline")
	case !replacesDefault && e.Namespace == configv1.SchedulerDefaultLockObjectNamespace && e.Name == configv1.SchedulerDefaultLockObjectName:
		return fmt.Errorf("resourceName: holding the Lease %s would stop the cluster's own scheduler, and no profile here serves %s",
			e.Name, corev1.DefaultSchedulerName)
	}
	return nil
}

// seconds holds a number that is too large at a year.
func seconds(n int64) time.Duration {
	const year = 365 * 24 * 60 * 60
	return time.Duration(max(-year, min(n, year))) * time.Second
}
