//! echo_service PORT: answers each HTTP request on the loopback with its header lines, sorted.
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

async fn serve(mut socket: TcpStream) -> std::io::Result<()> {
    let mut request = [0; 4096];
    loop {
        let size = socket.read(&mut request).await?;
        if size == 0 {
            return Ok(());
        }
        let text = String::from_utf8_lossy(&request[..size]).to_lowercase();
        let mut lines: Vec<_> = text.lines().collect();
        lines.sort();
        let body = lines.join("\n");
        let reply = format!("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        socket.write_all(reply.as_bytes()).await?;
    }
}

fn main() -> std::io::Result<()> {
    let port: u16 = std::env::args().nth(1).unwrap().parse().unwrap();
    tokio::runtime::Runtime::new()?.block_on(async {
        let listener = TcpListener::bind(("127.0.0.1", port)).await?;
        loop {
            tokio::spawn(serve(listener.accept().await?.0));
        }
    })
}
