//! Runs extractors and sinks, each on a thread of its own, and ends them together.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use skidway_config::Config;
use skidway_core::{Fault, Signal};
use skidway_extractor::Controls;
use skidway_sink::Finish;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};

use crate::cli::ServiceOptions;
use crate::exit::Failure;
use crate::http::{self, Board};
use crate::webhook::Notifier;

/// Less than the 30 seconds that Kubernetes allows. Leaving without a flush loses nothing.
const STOP_DEADLINE: Duration = Duration::from_secs(25);

/// Ends with the reasons why it is not caught up, if there are any.
type Service = JoinHandle<Result<Vec<String>, Fault>>;

pub fn run(
    config: &Config,
    sources: &[&str],
    destinations: &[&str],
    options: &ServiceOptions,
) -> Result<(), Failure> {
    let (config, runtime) = (Arc::new(config.clone()), Runtime::new()?);
    let (interrupted, stop_extractors, stop_sinks) =
        (Signal::default(), Signal::default(), Signal::default());
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, interrupted) =
            (runtime.block_on(async { signal(kind) })?, interrupted.clone());
        runtime.spawn(async move { signals.recv().await.map(|()| interrupted.raise()) });
    }

    let (board, until_caught_up) =
        (Arc::new(Board::new(sources, destinations)), options.until_caught_up);
    let address = options.listen.or(config.http.listen);
    runtime.block_on(http::start(Arc::clone(&config), address, Arc::clone(&board)))?;

    let caught_up: Vec<_> = sources.iter().map(|_| Signal::default()).collect();
    let extractors = sources.iter().zip(&caught_up).map(|(&name, caught_up)| {
        let (config, name, runtime) =
            (Arc::clone(&config), name.to_owned(), runtime.handle().clone());
        let (board, source) = (Arc::clone(&board), name.clone());
        let controls = Controls {
            caught_up: caught_up.clone(),
            stop: stop_extractors.clone(),
            ask: crate::warehouses::asker(&config),
            show: Box::new(move |vitals| board.post_extractor(&source, vitals)),
        };
        std::thread::spawn(move || {
            let _span = tracing::info_span!("extractor", source = name).entered();
            skidway_extractor::run(&config, &name, &runtime, &controls)
        })
    });
    let extractors: Vec<Service> = extractors.collect();
    for &name in
        sources.iter().filter(|it| config.sources[**it].verify.is_some() && !until_caught_up)
    {
        let (config, name, board) = (Arc::clone(&config), name.to_owned(), Arc::clone(&board));
        // Not waited for at the end: what it has not recorded is done at the next start.
        std::thread::spawn(move || {
            let _span = tracing::info_span!("verify", source = name).entered();
            crate::verify::schedule::run(&config, &name, &board)
        });
    }
    let finish = match (until_caught_up, sources) {
        (false, _) => Finish::Never,
        (true, []) => Finish::Drained,
        (true, _) => Finish::After(caught_up.clone()),
    };
    let sinks = destinations.iter().map(|&name| {
        let (config, name, finish, stop) =
            (Arc::clone(&config), name.to_owned(), finish.clone(), stop_sinks.clone());
        let board = Arc::clone(&board);
        std::thread::spawn(move || run_sink(&config, &name, &finish, &stop, &board))
    });
    let sinks: Vec<Service> = sinks.collect();

    // A service that ends unasked has failed, and takes the rest with it.
    let is_done = || match until_caught_up {
        true => {
            sinks.iter().all(Service::is_finished)
                && (!sinks.is_empty() || caught_up.iter().all(Signal::is_raised))
        }
        false => sinks.iter().any(Service::is_finished),
    };
    while !(interrupted.is_raised() || is_done() || extractors.iter().any(Service::is_finished)) {
        board.turn();
        interrupted.wait(Duration::from_millis(20));
    }
    tracing::info!("stopping");
    board.stopping.raise();
    let was_cut_short = until_caught_up && !is_done();

    // Extractors first, so that the sinks' last loads have all that they flushed.
    let deadline = Instant::now() + STOP_DEADLINE;
    let (mut failures, paused) = stop(extractors, &stop_extractors, deadline);
    let (sink_failures, shortfalls) = stop(sinks, &stop_sinks, deadline);
    failures.extend(sink_failures);
    if until_caught_up {
        // A sink's account includes its extractors'.
        failures.extend(if destinations.is_empty() { paused } else { shortfalls });
    }
    if was_cut_short && failures.is_empty() {
        failures.push("stopped before it had caught up".into());
    }
    runtime.shutdown_background();
    if failures.is_empty() { Ok(()) } else { Err(Failure::new(failures)) }
}

fn run_sink(
    config: &Config,
    name: &str,
    finish: &Finish,
    stop: &Signal,
    board: &Board,
) -> Result<Vec<String>, Fault> {
    let _span = tracing::info_span!("sink", destination = name).entered();
    let depot = crate::warehouses::depot(config, name)?;
    let mut notifier =
        config.webhook.as_ref().map(|hook| Notifier::start(hook, &config.name, name));
    let outcome = skidway_sink::run(config, name, &depot, finish, stop, &mut |bulletin| {
        notifier.iter_mut().for_each(|notifier| notifier.tell(&bulletin));
        board.post_sink(name, bulletin);
    });
    notifier.into_iter().for_each(Notifier::finish);
    outcome
}

/// Returns the services' failures, and their reasons for not being caught up.
fn stop(services: Vec<Service>, signal: &Signal, deadline: Instant) -> (Vec<String>, Vec<String>) {
    signal.raise();
    let (mut failures, mut shortfalls) = (Vec::new(), Vec::new());
    for service in services {
        while !service.is_finished() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
        match service.is_finished().then(|| service.join()) {
            Some(Ok(Ok(reasons))) => shortfalls.extend(reasons),
            Some(Ok(Err(fault))) => failures.push(fault.to_string()),
            Some(Err(_)) => failures.push("a service crashed. Report this as a bug".into()),
            None => failures.push(
                "could not flush in time. Nothing is lost: the next start repeats the work".into(),
            ),
        }
    }
    (failures, shortfalls)
}
