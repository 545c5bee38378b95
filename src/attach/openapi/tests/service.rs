use std::convert::Infallible;
use std::io::Read;
use std::sync::{Arc, Mutex};

use flate2::Compression;
use flate2::read::GzEncoder;
use http::Response;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use super::super::{OpenApiService, Outcome};
use super::*;
use crate::upstream;

const TOKEN: &str = "s3cr3t/t0ken";

/// The path of each request, and whether it had credentials.
type Seen = Arc<Mutex<Vec<(String, bool)>>>;

fn answer(path: &str, has_key: bool) -> Response<upstream::HttpBody> {
    let document = json!({"openapi": "3.1.0", "paths": {"/{what}": {"get": {"operationId": "get"}}}}).to_string();
    let (status, header, body): (_, _, Vec<u8>) = match path {
        "/private.json" if !has_key => (401, ("content-type", "text/plain"), "".into()),
        "/public.json" | "/private.json" => (200, ("content-type", "application/json"), document.into()),
        "/object" => (200, ("content-type", "application/json"), r#"{"n": 1.50}"#.into()),
        "/long" => (200, ("content-type", "text/plain"), "é".repeat(100_000).into()),
        "/japanese" => (200, ("content-type", "text/plain; Charset=\"Shift_JIS\""), b"\x93\xFA\x96\x7B".into()),
        "/western" => (200, ("content-type", "text/csv;header=absent;charset=windows-1252"), b"\x805".into()),
        "/wide" => (200, ("content-type", "application/json; charset=utf-16"), b"\xFE\xFF\0{\0}".into()),
        "/bytes" => (200, ("content-type", "application/octet-stream"), b"a\0b\0".into()),
        "/image" => (200, ("content-type", "image/png"), b"\x89PNG".into()),
        "/moved" => (307, ("location", "/object"), "".into()),
        "/gone" => (307, ("location", "http://elsewhere.invalid/object?signature=1"), "".into()),
        "/packed" => {
            let mut packed = Vec::new();
            GzEncoder::new(&vec![b'a'; 1 << 20][..], Compression::fast()).read_to_end(&mut packed).unwrap();
            (200, ("content-encoding", "gzip"), packed)
        }
        "/echo" => (403, ("content-type", "text/plain"), format!("bad key {TOKEN} for 2024-01-01").into()),
        _ => (204, ("server", "test"), "".into()),
    };
    Response::builder().status(status).header(header.0, header.1).body(upstream::full(body)).unwrap()
}

async fn serve() -> (String, Seen) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, seen) = (format!("http://{}", listener.local_addr().unwrap()), Seen::default());
    let record = seen.clone();
    let service = service_fn(move |request: Request<Incoming>| {
        let (path, has_key) = (request.uri().path(), request.headers().contains_key("authorization"));
        record.lock().unwrap().push((path.to_owned(), has_key));
        std::future::ready(Ok::<_, Infallible>(answer(path, has_key)))
    });
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service.clone()));
        }
    });
    (url, seen)
}

async fn load(source: &str, base_url: Option<String>) -> Result<OpenApiService, String> {
    let headers = headers(&[("authorization", &format!("Bearer {TOKEN}")), ("api-version", "2024-01-01")]);
    let service = OpenApiService::load("test", source, base_url.as_deref(), headers).await?;
    service.list(&|_| true).map(|_| service)
}

#[tokio::test]
async fn each_kind_of_response_becomes_a_result() {
    const ELSEWHERE: &str =
        "HTTP 307 Temporary Redirect, to http://elsewhere.invalid/object; this redirect is not followed";
    let (url, seen) = serve().await;
    let service = load(&format!("{url}/public.json"), None).await.unwrap();
    for (what, max_bytes, expected) in [
        ("object", 11, (r#"{"n": 1.50}"#, Some(json!({"n": 1.5})), false, false)),
        ("long", 5, ("éé", None, false, true)),
        ("japanese", 99, ("日本", None, false, false)),
        ("japanese", 3, ("日", None, false, true)),
        ("western", 99, ("€5", None, false, false)),
        ("wide", 99, ("{}", Some(json!({})), false, false)),
        ("bytes", 99, ("HTTP 200 OK\n[4 bytes of application/octet-stream, which is not text]", None, false, false)),
        ("image", 99, ("HTTP 200 OK\n[4 bytes of image/png, which is not text]", None, false, false)),
        ("none", 99, ("HTTP 204 No Content", None, false, false)),
        ("moved", 99, (r#"{"n": 1.50}"#, Some(json!({"n": 1.5})), false, false)),
        ("gone", 99, (ELSEWHERE, None, true, false)),
        ("packed", 3, ("aaa", None, false, true)),
        ("echo", 99, ("HTTP 403 Forbidden\nbad key [redacted] for 2024-01-01", None, true, false)),
        ("echo", 18, ("HTTP 403 Forbidden\nbad key ", None, true, true)),
    ] {
        seen.lock().unwrap().clear();
        let Outcome { content, structured, is_error, is_cut } =
            service.call("get", &json!({"what": what}).to_string(), max_bytes).await;
        let [block] = &content[..] else { panic!("{content:?}") };
        assert_eq!((block["text"].as_str().unwrap(), structured.as_ref().map(parsed), is_error, is_cut), expected);
        let paths = [what].into_iter().chain((what == "moved").then_some("object"));
        assert_eq!(*seen.lock().unwrap(), paths.map(|path| (format!("/{path}"), true)).collect::<Vec<_>>());
    }
}

#[tokio::test]
async fn the_host_of_a_document_gets_credentials_only_if_it_may_be_the_service() {
    let ((url, seen), (other, _)) = (serve().await, serve().await);
    for (file, base_url, with_key) in [
        ("public", None, &[false][..]),
        ("private", None, &[false, true]),
        ("private", Some(url.clone()), &[true]),
        ("private", Some(other), &[false]),
    ] {
        let loaded = load(&format!("{url}/{file}.json"), base_url).await;
        assert_eq!(loaded.is_ok(), file == "public" || with_key.contains(&true));
        assert_eq!(seen.lock().unwrap().drain(..).map(|(_, has_key)| has_key).collect::<Vec<_>>(), with_key);
    }
}

#[tokio::test]
async fn an_error_names_the_source_without_its_secrets() {
    let (url, _) = serve().await;
    assert_eq!(load(&format!("{url}/none?key=secret"), None).await.err().unwrap(), format!("{url}/none: is empty"));
    let error = load(&url.replace("://", "://me:secret@"), None).await.err().unwrap();
    assert!(error.starts_with(&format!("{url}: the URL must not hold a user")), "{error}");
    let error = load(&url.replace("://", "://me:se/cret@"), None).await.err().unwrap();
    assert!(error.starts_with("http://...: the URL is not a URL"), "{error}");
}
