import Link from "next/link";

export default function News() {
  return ["opening", "sourdough"].map((story) => <Link key={story} href={`/news/${story}`}>{story}</Link>);
}
