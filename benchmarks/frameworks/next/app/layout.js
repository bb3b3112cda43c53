import "@fontsource/inter/latin.css";
import Link from "next/link";

export const metadata = { title: "The corner bakery" };

export default function Layout({ children }) {
  return (
    <html lang="en">
      <body style={{ fontFamily: "Inter" }}>
        <Link href="/">Home</Link> <Link href="/menu">Menu</Link> <a href="/news/">News</a>
        {children}
      </body>
    </html>
  );
}
