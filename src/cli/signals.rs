//! Ctrl-C and SIGTERM stop a command in a way that lets it remove its temporary files.

use std::time::Duration;

use crate::base::error::{Error, Result};

/// How long a stopped command has to clean up.
pub const GRACE: Duration = Duration::from_secs(3);

/// Listens from now on, and gives the exit code that a shell would.
#[cfg(unix)]
fn next_signal() -> std::io::Result<impl Future<Output = u8>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => 130,
            _ = terminate.recv() => 143,
        }
    })
}

#[cfg(not(unix))]
fn next_signal() -> std::io::Result<impl Future<Output = u8>> {
    Ok(async { tokio::signal::ctrl_c().await.map_or(1, |()| 130) })
}

/// The shell has its own use for Ctrl-C, and no temporary files.
pub async fn until_stopped(
    command: impl Future<Output = Result<()>>,
    is_shell: bool,
) -> Result<()> {
    let Some(signal) = (!is_shell).then(next_signal).and_then(Result::ok) else {
        return command.await;
    };
    let (sender, stopped) = tokio::sync::oneshot::channel();
    tokio::spawn(async move {
        let exit_code = signal.await;
        let _ = sender.send(exit_code);
        // The command may be stuck in a read that cannot be cancelled.
        tokio::time::sleep(GRACE).await;
        std::process::exit(exit_code.into());
    });
    tokio::select! {
        biased;
        Ok(exit_code) = stopped => Err(Error::Stopped { exit_code }),
        outcome = command => outcome,
    }
}
