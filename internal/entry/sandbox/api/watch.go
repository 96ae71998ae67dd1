package api

import (
	"context"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/utils/ptr"

	"github.com/berth/berth/internal/base/kube"
	"github.com/berth/berth/internal/cluster/store"
	"github.com/berth/berth/internal/entry/sandbox/realtime"
)

const bookmarkEvery = time.Minute

// watcher turns a feed into one client's events, on a goroutine of its own.
type watcher struct {
	*resource
	ctx       context.Context
	stop      func()
	events    chan watch.Event
	selects   func(kube.Object) bool
	bookmarks bool
}

func (w *watcher) ResultChan() <-chan watch.Event { return w.events }
func (w *watcher) Stop()                          { w.stop() }

func (st *storage) Watch(ctx context.Context, options *internalversion.ListOptions) (watch.Interface, error) {
	var since int64
	if options.ResourceVersion != "" {
		var err error
		if since, err = strconv.ParseInt(options.ResourceVersion, 10, 64); err != nil || since < 0 {
			return nil, apierrors.NewBadRequest("invalid resource version " + strconv.Quote(options.ResourceVersion))
		}
	}
	const buffered = 64 // lets the handler write several events at a time
	w := &watcher{resource: st.resource, events: make(chan watch.Event, buffered), selects: st.selection(options), bookmarks: options.AllowWatchBookmarks}
	w.ctx, w.stop = context.WithCancel(ctx)

	initial := ptr.Deref(options.SendInitialEvents, since == 0)
	if !initial && since > 0 {
		go w.relay(st.cluster.FollowSince(st.storeKind(), request.NamespaceValue(ctx), since))
		return w, nil
	}
	objects, revision, feed := st.cluster.FollowFromNow(st.storeKind(), request.NamespaceValue(ctx))
	go func() {
		if initial {
			for _, obj := range objects {
				w.changed(store.Change{New: obj})
			}
			if options.SendInitialEvents != nil {
				w.bookmark(revision, map[string]string{metav1.InitialEventsAnnotationKey: "true"})
			}
		}
		w.relay(feed)
	}()
	return w, nil
}

func (w *watcher) relay(feed *realtime.Feed) {
	defer close(w.events)
	defer feed.Close()
	for tick := time.Tick(bookmarkEvery); ; {
		ticked := false
		select {
		case <-w.ctx.Done():
			return
		case <-feed.Ready():
		case <-tick:
			ticked = true
		}
		changes, revision, err := feed.Take()
		if err != nil {
			w.send(watch.Error, &apierrors.NewResourceExpired(err.Error()).ErrStatus)
			return
		}
		for _, change := range changes {
			w.changed(change)
		}
		if ticked {
			w.bookmark(revision, nil)
		}
	}
}

func (w *watcher) changed(change store.Change) {
	switch was, is := w.selects(change.Old), w.selects(change.New); {
	case was && is:
		w.send(watch.Modified, w.present(change.New))
	case is:
		w.send(watch.Added, w.present(change.New))
	case was:
		last := w.present(change.Old)
		last.SetResourceVersion(strconv.FormatInt(change.Revision, 10))
		w.send(watch.Deleted, last)
	}
}

func (w *watcher) bookmark(revision int64, annotations map[string]string) {
	if w.bookmarks {
		mark := w.newObject()
		mark.SetResourceVersion(strconv.FormatInt(revision, 10))
		mark.SetAnnotations(annotations)
		w.send(watch.Bookmark, mark)
	}
}

// send never skips an event and delivers a later one.
func (w *watcher) send(kind watch.EventType, obj runtime.Object) {
	if w.ctx.Err() == nil {
		select {
		case w.events <- watch.Event{Type: kind, Object: obj}:
		case <-w.ctx.Done():
		}
	}
}
